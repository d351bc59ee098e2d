---
- name: Create etcd's account
  airlift.host.account:
    name: "{{ etcd_account }}"

- name: Write etcd's configuration
  airlift.host.files:
    directories:
      - {path: "{{ etcd_config_dir }}", mode: "0750", group: "{{ etcd_account }}"}
      - {path: "{{ etcd_state_dir }}", mode: "0755"}
      - {path: "{{ etcd_data_dir }}", mode: "0700", owner: "{{ etcd_account }}", group: "{{ etcd_account }}"}
    files:
      - path: "{{ etcd_config_dir }}/etcd.env"
        template: etcd.env.j2
        mode: "0644"
      - path: "{{ etcd_config_dir }}/firewall.nft"
        template: firewall.nft.j2
        mode: "0644"
      - path: "{{ etcd_config_dir }}/may-start.sh"
        template: may-start.sh.j2
        mode: "0644"
      - path: "{{ etcd_config_dir }}/still-member.py"
        src: still-member.py
        mode: "0644"
      - path: "{{ etcd_config_dir }}/ca.pem"
        content: "{{ etcd_ca_certificate }}"
        mode: "0644"
      - path: "{{ etcd_unit_file }}"
        template: airlift-etcd.service.j2
        mode: "0644"

# A certificate shares a file with its key, so that the two are always replaced together.
- name: Write the member's certificates
  airlift.host.files:
    files:
      - path: "{{ etcd_config_dir }}/server.pem"
        content: "{{ etcd_server_pem }}"
        mode: "0640"
        group: "{{ etcd_account }}"
      - path: "{{ etcd_config_dir }}/peer.pem"
        content: "{{ etcd_peer_pem }}"
        mode: "0640"
        group: "{{ etcd_account }}"
  no_log: true

- name: Limit etcd's ports to the VPC
  airlift.host.firewall:
    table: airlift_etcd
    optional_tables: ["{{ etcd_gate_table }}"]
    rules: "{{ etcd_config_dir }}/firewall.nft"

- name: Enable etcd at boot
  airlift.host.unit:
    name: "{{ etcd_unit }}"
