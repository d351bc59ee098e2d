---
- name: Converge the host of a VPN server
  hosts: localhost
  gather_facts: false
  roles:
    - role: openvpn
    - role: host_firewall
      vars:
        # The openvpn role manages ufw itself.
        host_firewall_opens_ufw: false
        host_firewall_interfaces: ["{{ openvpn_interface }}"]
  tasks:
    - name: Install the addons
      ansible.builtin.include_role:
        name: "addon_{{ item }}"
      loop: "{{ airlift_addons }}"

    - name: Guard the firewall rules
      ansible.builtin.import_role:
        name: firewall_guard
      vars:
        firewall_guard_iptables_scripts: ["{{ openvpn_config_dir }}/ufw.sh"]
