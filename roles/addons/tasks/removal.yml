---
- name: Save what the addon's removal needs
  airlift.host.files:
    files:
      - path: "{{ addons_config_dir }}/removal.json"
        content: "{{ airlift_addon.settings | combine(addons_removal_vars) | to_nice_json }}\n"
        mode: "0600"
      - path: "{{ addons_config_dir }}/removal.sh"
        src: removal.sh
        mode: "0644"

- name: Register the addon's removal
  airlift.host.script:
    path: "{{ addons_config_dir }}/removal.sh"
