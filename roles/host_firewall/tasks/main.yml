---
- name: Write the list of ports to open
  airlift.host.files:
    directories:
      - {path: "{{ host_firewall_dir }}", mode: "0755"}
      - {path: "{{ host_firewall_dir }}/openings.d", mode: "0755"}
    files:
      - path: "{{ host_firewall_dir }}/openings.json"
        content: "{{ host_firewall_config | to_nice_json }}\n"
        mode: "0644"
      - path: "{{ host_firewall_dir }}/openings.sh"
        content: "{{ lookup('ansible.builtin.file', 'openings.sh', rstrip=false) }}"
        mode: "0644"

- name: Install the program that opens them
  airlift.host.files:
    files:
      - path: "{{ host_firewall_dir }}/openings.d/{{ item }}.py"
        content: "{{ lookup('ansible.builtin.file', 'openings.d/' ~ item ~ '.py', rstrip=false) }}"
        mode: "0644"
  loop: [host, chains, nftables, iptables, firewalld, ufw, default_deny, openings]

- name: Open the ports in the host's own firewall
  airlift.host.script:
    path: "{{ host_firewall_dir }}/openings.sh"
