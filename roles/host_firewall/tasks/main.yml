---
- name: Write the list of ports, and the program that opens them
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
      - path: "{{ host_firewall_dir }}/openings.d/chains.py"
        content: "{{ lookup('ansible.builtin.file', 'openings.d/chains.py', rstrip=false) }}"
        mode: "0644"
      - path: "{{ host_firewall_dir }}/openings.d/default_deny.py"
        content: "{{ lookup('ansible.builtin.file', 'openings.d/default_deny.py', rstrip=false) }}"
        mode: "0644"
      - path: "{{ host_firewall_dir }}/openings.d/firewalld.py"
        content: "{{ lookup('ansible.builtin.file', 'openings.d/firewalld.py', rstrip=false) }}"
        mode: "0644"
      - path: "{{ host_firewall_dir }}/openings.d/host.py"
        content: "{{ lookup('ansible.builtin.file', 'openings.d/host.py', rstrip=false) }}"
        mode: "0644"
      - path: "{{ host_firewall_dir }}/openings.d/iptables.py"
        content: "{{ lookup('ansible.builtin.file', 'openings.d/iptables.py', rstrip=false) }}"
        mode: "0644"
      - path: "{{ host_firewall_dir }}/openings.d/nftables.py"
        content: "{{ lookup('ansible.builtin.file', 'openings.d/nftables.py', rstrip=false) }}"
        mode: "0644"
      - path: "{{ host_firewall_dir }}/openings.d/openings.py"
        content: "{{ lookup('ansible.builtin.file', 'openings.d/openings.py', rstrip=false) }}"
        mode: "0644"
      - path: "{{ host_firewall_dir }}/openings.d/ufw.py"
        content: "{{ lookup('ansible.builtin.file', 'openings.d/ufw.py', rstrip=false) }}"
        mode: "0644"

- name: Open the ports in the host's own firewall
  airlift.host.script:
    path: "{{ host_firewall_dir }}/openings.sh"
