---
# internal/etcd/host.go relies on these.
etcd_account: airlift-etcd
etcd_config_dir: /etc/airlift-etcd
etcd_state_dir: /var/lib/airlift-etcd
etcd_data_dir: "{{ etcd_state_dir }}/data"
etcd_unit_file: /etc/systemd/system/airlift-etcd.service
etcd_bootstrap_file: /run/airlift-agent/etcd-bootstrap.env
etcd_client_port: 2379
etcd_peer_port: 2380
# etcd's HTTP paths need no login, so a public member serves them on a port of their own.
etcd_http_port: "{{ 2381 if etcd_public else etcd_client_port }}"
