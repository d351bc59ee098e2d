---
- name: Remove the configuration
  ansible.builtin.file:
    path: /etc/process-exporter.yml
    state: absent

- name: Remove the account
  ansible.builtin.user:
    name: process-exporter
    state: absent
