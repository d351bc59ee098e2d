---
# Airlift reads these two, to check that the port is free and then that it answers.
addon_node_exporter_port: 9100
addon_node_exporter_unit: airlift-node-exporter.service

addon_node_exporter_account: airlift-node-exporter
addon_node_exporter_config_dir: /etc/airlift-node-exporter
addon_node_exporter_unit_file: /etc/systemd/system/{{ addon_node_exporter_unit }}
addon_node_exporter_started_with: /run/airlift-node-exporter/started-with
