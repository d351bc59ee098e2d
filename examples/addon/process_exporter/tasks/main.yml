---
# Stock modules work as anywhere else. remove.yml takes back what they make.
- name: Create the account
  ansible.builtin.user:
    name: process-exporter
    system: true
    create_home: false

- name: Write the configuration
  ansible.builtin.template:
    src: process-exporter.yml.j2
    dest: /etc/process-exporter.yml
    mode: "0644"

# What this action writes is checked for drift, and is removed with the addon.
- name: Write the unit
  airlift.host.files:
    files:
      - path: /etc/systemd/system/process-exporter.service
        template: process-exporter.service.j2
        mode: "0644"
