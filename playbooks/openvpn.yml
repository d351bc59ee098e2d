---
- name: Converge the host of a VPN server
  hosts: localhost
  gather_facts: false
  roles:
    - openvpn
  tasks:
    - name: Install the addons
      ansible.builtin.include_role:
        name: "addon_{{ item }}"
      loop: "{{ airlift_addons }}"
