---
# The one source of etcd's ports, names and paths. The controller and its scripts read them too.
etcd_client_port: 2379
etcd_peer_port: 2380
etcd_metrics_port: 2381
# The HTTP paths move here if other networks reach the client port.
etcd_split_http_port: 2382

etcd_account: airlift-etcd
etcd_unit: airlift-etcd.service
etcd_unit_file: "/etc/systemd/system/{{ etcd_unit }}"
etcd_gate_table: airlift_etcd_gate

etcd_config_dir: /etc/airlift-etcd
etcd_state_dir: /var/lib/airlift-etcd
etcd_default_data_dir: "{{ etcd_state_dir }}/data"
etcd_identity_file: "{{ etcd_state_dir }}/member-id"
etcd_peers_file: "{{ etcd_state_dir }}/peers"
etcd_open_file: "{{ etcd_state_dir }}/open.nft"
etcd_bootstrap_file: /run/airlift-agent/etcd-bootstrap.env
etcd_started_with_file: /run/airlift-etcd/started-with

etcd_binary: /opt/airlift/current/etcd/bin/etcd
etcd_nft: /opt/airlift/current/nftables/bin/nft
etcd_python: /opt/airlift/current/ansible/bin/python3

# A restore runs a second etcd on loopback. Its directory is in the data directory.
etcd_stage_unit: airlift-etcd-restore.service
etcd_stage_client_address: "127.0.0.1:2383"
etcd_stage_peer_address: "127.0.0.1:2384"
etcd_stage_name: restored

# A restore drill has a stage of its own, so that it is never in the way of a restore.
etcd_drill_unit: airlift-etcd-drill.service
etcd_drill_client_address: "127.0.0.1:2385"
etcd_drill_peer_address: "127.0.0.1:2386"
etcd_drill_name: airlift-drill
