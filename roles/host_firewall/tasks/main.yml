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
        src: openings.sh
        mode: "0644"
      - path: "{{ host_firewall_dir }}/openings.d/chains.py"
        src: openings.d/chains.py
        mode: "0644"
      - path: "{{ host_firewall_dir }}/openings.d/default_deny.py"
        src: openings.d/default_deny.py
        mode: "0644"
      - path: "{{ host_firewall_dir }}/openings.d/firewalld.py"
        src: openings.d/firewalld.py
        mode: "0644"
      - path: "{{ host_firewall_dir }}/openings.d/host.py"
        src: openings.d/host.py
        mode: "0644"
      - path: "{{ host_firewall_dir }}/openings.d/iptables.py"
        src: openings.d/iptables.py
        mode: "0644"
      - path: "{{ host_firewall_dir }}/openings.d/nftables.py"
        src: openings.d/nftables.py
        mode: "0644"
      - path: "{{ host_firewall_dir }}/openings.d/openings.py"
        src: openings.d/openings.py
        mode: "0644"
      - path: "{{ host_firewall_dir }}/openings.d/ufw.py"
        src: openings.d/ufw.py
        mode: "0644"

- name: Open the ports in the host's own firewall
  airlift.host.script:
    path: "{{ host_firewall_dir }}/openings.sh"
