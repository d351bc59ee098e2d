---
- name: Write nginx's configuration
  airlift.host.files:
    files:
      - path: "{{ openvpn_config_dir }}/nginx.conf"
        template: nginx.conf.j2
        mode: "0644"
      - path: "{{ openvpn_unit_dir }}/airlift-vpn-links.service"
        template: airlift-vpn-links.service.j2
        mode: "0644"

- name: Enable nginx at boot
  airlift.host.unit:
    name: airlift-vpn-links.service
