---
- name: Create node_exporter's account
  airlift.host.account:
    name: "{{ addon_node_exporter_account }}"

- name: Write node_exporter's configuration
  airlift.host.files:
    directories:
      - {path: "{{ addon_node_exporter_config_dir }}", mode: "0755"}
    files:
      - path: "{{ addon_node_exporter_config_dir }}/firewall.nft"
        content: "{{ lookup('ansible.builtin.template', 'firewall.nft.j2') }}"
        mode: "0644"
      - path: "{{ addon_node_exporter_unit_file }}"
        content: "{{ lookup('ansible.builtin.template', 'airlift-node-exporter.service.j2') }}"
        mode: "0644"

- name: Limit node_exporter's port to the VPC
  airlift.host.firewall:
    table: airlift_node_exporter
    rules: "{{ addon_node_exporter_config_dir }}/firewall.nft"

- name: Start node_exporter
  airlift.host.unit:
    name: "{{ addon_node_exporter_unit }}"
    state: started
    started_with: "{{ addon_node_exporter_started_with }}"
