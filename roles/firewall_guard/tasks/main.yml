---
- name: Install the firewall guard
  airlift.host.files:
    files:
      - path: "{{ firewall_guard_config_dir }}/guard.py"
        src: guard.py
        mode: "0644"
      - path: "{{ firewall_guard_config_dir }}/guard.json"
        content: "{{ firewall_guard_config | to_nice_json }}\n"
        mode: "0644"
      - path: "{{ firewall_guard_unit_file }}"
        template: airlift-firewall-guard.service.j2
        mode: "0644"

- name: Start the firewall guard
  airlift.host.unit:
    name: "{{ firewall_guard_unit }}"
    state: started
    started_with: "{{ firewall_guard_started_with }}"
