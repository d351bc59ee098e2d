---
- name: Converge the host of an etcd member
  hosts: localhost
  gather_facts: false
  roles:
    - role: etcd
    - role: host_firewall
  tasks:
    # An addon that is no longer listed needs no tasks: the agent removes what a run stops managing.
    - name: Install the addons
      ansible.builtin.include_role:
        name: "addon_{{ item }}"
      loop: "{{ airlift_addons }}"

    - name: Guard the firewall rules
      ansible.builtin.import_role:
        name: firewall_guard
