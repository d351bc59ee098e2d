---
units: [airlift-node-exporter.service]
ports:
  - port: 9100
health: {port: 9100, path: /}
scrape: {job: node_exporter, port: 9100}
