---
- name: List what the host's own firewall must let through
  airlift.host.files:
    directories:
      - {path: /etc/airlift-firewall, mode: "0755"}
    files:
      - path: /etc/airlift-firewall/openings
        content: "{{ lookup('ansible.builtin.template', 'openings.j2') }}"
        mode: "0644"
      - path: /etc/airlift-firewall/openings.sh
        content: "{{ lookup('ansible.builtin.file', 'openings.sh', rstrip=false) }}"
        mode: "0644"

- name: Open the host's own firewall, if it has one
  airlift.host.script:
    path: /etc/airlift-firewall/openings.sh
