---
- name: Write the addon's firewall rules
  airlift.host.files:
    directories:
      - {path: "{{ addons_config_dir }}", mode: "0755"}
    files:
      - path: "{{ addons_config_dir }}/firewall.nft"
        template: firewall.nft.j2
        mode: "0644"

- name: Limit the addon's ports to the VPC
  airlift.host.firewall:
    table: "{{ addons_table }}"
    rules: "{{ addons_config_dir }}/firewall.nft"
  when: airlift_addon.ports | length > 0

- name: Have the addon's units load those rules as they start
  airlift.host.files:
    directories:
      - {path: "/etc/systemd/system/{{ item }}.d", mode: "0755"}
    files:
      - path: /etc/systemd/system/{{ item }}.d/airlift.conf
        template: airlift.conf.j2
        mode: "0644"
  loop: "{{ airlift_addon.units }}"

# This comes before the role, so that what a failed run has left is removed too.
- name: Prepare the addon's own removal
  ansible.builtin.include_tasks: removal.yml
  when: not airlift_addon.embedded

- name: Run the addon's role
  ansible.builtin.include_role:
    name: "{{ addons_role }}"

- name: Start the addon
  airlift.host.unit:
    name: "{{ item }}"
    state: started
    started_with: "{{ addons_run_dir }}/{{ item }}"
  loop: "{{ airlift_addon.units }}"
