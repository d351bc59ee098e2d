---
units: [process-exporter.service]
ports:
  - port: 9256
health: {port: 9256, path: /}
scrape: {job: process_exporter, port: 9256, path: /metrics}
