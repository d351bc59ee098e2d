---
- name: Run an addon's own removal
  hosts: localhost
  gather_facts: false
  tasks:
    # What from_json returns is never read as a template, unlike the contents of a file of variables.
    - name: Load the addon's last settings
      ansible.builtin.set_fact:
        "{{ item.key }}": "{{ item.value }}" # noqa: var-naming[no-jinja]
      loop: "{{ lookup('ansible.builtin.file', saved) | from_json | dict2items }}"

    - name: Run its tasks # noqa: role-name[path]
      ansible.builtin.include_role:
        name: "{{ airlift_addon_dir }}/roles/{{ airlift_addon.name }}"
        tasks_from: remove.yml
