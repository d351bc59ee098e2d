---
- name: Converge the host of a VPN server
  hosts: localhost
  gather_facts: false
  roles:
    - role: openvpn
  tasks:
    - name: Install the addons
      ansible.builtin.include_role:
        name: addons
      loop: "{{ airlift_addons }}"
      loop_control:
        loop_var: airlift_addon

    - name: Guard the firewall rules
      ansible.builtin.import_role:
        name: firewall_guard
      vars:
        firewall_guard_iptables_scripts: "{{ openvpn_way.iptables_scripts }}"
