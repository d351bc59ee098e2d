---
# The programs run from their layer, so there are none to install.
- name: Write the script that remembers the host's forwarding
  airlift.host.files:
    files:
      - path: "{{ openvpn_config_dir }}/forwarding.sh"
        content: "{{ query('ansible.builtin.file', 'sysctls.sh', 'forwarding.sh', rstrip=false) | join }}"
        mode: "0644"

- name: Remember the host's forwarding
  airlift.host.script:
    path: "{{ openvpn_config_dir }}/forwarding.sh"

- name: Open the host's firewall, or give it one that denies by default
  ansible.builtin.import_role:
    name: host_firewall
  vars:
    host_firewall_interfaces: ["{{ openvpn_interface }}"]
    host_firewall_default_deny: true
    host_firewall_ssh_port: "{{ openvpn_ssh_port }}"
