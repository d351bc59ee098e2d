---
- name: Converge the host of an etcd member
  hosts: localhost
  gather_facts: false
  roles:
    - role: etcd
    - role: host_firewall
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
