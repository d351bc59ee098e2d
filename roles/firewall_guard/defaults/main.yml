---
firewall_guard_iptables_scripts: []
