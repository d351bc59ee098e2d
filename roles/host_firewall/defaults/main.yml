---
host_firewall_interfaces: []
host_firewall_opens_ufw: true
host_firewall_default_deny: false
host_firewall_ssh_port: 22
