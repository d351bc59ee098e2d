---
- name: Create node_exporter's account
  airlift.host.account:
    name: "{{ addon_node_exporter_account }}"

- name: Write node_exporter's unit
  airlift.host.files:
    files:
      - path: /etc/systemd/system/{{ airlift_addon.units[0] }}
        template: airlift-node-exporter.service.j2
        mode: "0644"
