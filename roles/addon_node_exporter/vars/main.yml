---
addon_node_exporter_account: airlift-node-exporter
