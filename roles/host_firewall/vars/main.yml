---
host_firewall_dir: /etc/airlift-firewall
host_firewall_config:
  ports: "{{ host_firewall_openings }}"
  interfaces: "{{ host_firewall_interfaces }}"
  opens_ufw: "{{ host_firewall_opens_ufw }}"
  default_deny: "{{ host_firewall_default_deny }}"
  ssh_port: "{{ host_firewall_ssh_port }}"
