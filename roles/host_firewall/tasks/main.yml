---
- name: Write the list of ports to open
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

- name: Open the ports in the host's own firewall
  airlift.host.script:
    path: /etc/airlift-firewall/openings.sh
