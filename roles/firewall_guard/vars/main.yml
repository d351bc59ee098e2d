---
# The role host_firewall makes this directory.
firewall_guard_config_dir: /etc/airlift-firewall
firewall_guard_unit: airlift-firewall-guard.service
firewall_guard_unit_file: /etc/systemd/system/{{ firewall_guard_unit }}
firewall_guard_started_with: /run/airlift-firewall-guard/started-with
firewall_guard_config:
  rules: "{{ ansible_facts.airlift_firewall_rules | default([]) }}"
  scripts: ["{{ firewall_guard_config_dir }}/openings.sh"]
  iptables_scripts: "{{ firewall_guard_iptables_scripts }}"
