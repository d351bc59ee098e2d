---
host_firewall_interfaces: []
host_firewall_opens_ufw: true
