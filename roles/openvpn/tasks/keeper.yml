---
- name: Write the keeper's unit
  airlift.host.files:
    files:
      - path: "{{ openvpn_unit_dir }}/airlift-vpn-keeper.service"
        template: airlift-vpn-keeper.service.j2
        mode: "0644"

- name: Register the keeper's firewall table for removal at release
  airlift.host.firewall:
    optional_tables: [airlift_vpn]

- name: Start the keeper
  airlift.host.unit:
    name: airlift-vpn-keeper.service
    state: started
    started_with: /run/airlift-vpn-keeper/started-with
