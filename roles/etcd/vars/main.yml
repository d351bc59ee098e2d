---
# internal/etcd/host.go relies on these.
etcd_account: airlift-etcd
etcd_config_dir: /etc/airlift-etcd
etcd_state_dir: /var/lib/airlift-etcd
etcd_unit_file: /etc/systemd/system/airlift-etcd.service
etcd_bootstrap_file: /run/airlift-agent/etcd-bootstrap.env
etcd_client_port: 2379
etcd_peer_port: 2380
etcd_metrics_port: 2381
