---
- name: Write the scripts for apt and ufw
  airlift.host.files:
    files:
      - path: "{{ openvpn_config_dir }}/packages.sh"
        src: packages.sh
        mode: "0644"
      - path: "{{ openvpn_config_dir }}/ufw.sh"
        content: "{{ query('ansible.builtin.file', 'sysctls.sh', 'ufw.sh', rstrip=false) | join }}"
        mode: "0644"
      - path: "{{ openvpn_config_dir }}/ufw.rules"
        template: ufw.rules.j2
        mode: "0644"

- name: Install the packages from the bundle
  airlift.host.script:
    path: "{{ openvpn_config_dir }}/packages.sh"

- name: Enable ufw with a default policy of deny
  airlift.host.script:
    path: "{{ openvpn_config_dir }}/ufw.sh"

- name: Open any other firewall of the host's
  ansible.builtin.import_role:
    name: host_firewall
  vars:
    host_firewall_interfaces: ["{{ openvpn_interface }}"]
    host_firewall_opens_ufw: false
