---
- name: Create the service accounts
  airlift.host.account:
    name: "{{ item }}"
  loop: ["{{ openvpn_account }}", "{{ openvpn_keeper_account }}", "{{ openvpn_links_account }}"]

- name: Create the server's directories
  airlift.host.files:
    directories:
      - {path: "{{ openvpn_config_dir }}", mode: "0755"}
      - {path: "{{ openvpn_config_dir }}/keeper", mode: "0755"}
      - {path: "{{ openvpn_keys_dir }}", mode: "0750", group: "{{ openvpn_links_account }}"}
      - {path: "{{ openvpn_state_dir }}", mode: "0755"}
      - {path: "{{ openvpn_state_dir }}/before", mode: "0700"}
      - {path: "{{ openvpn_state_dir }}/keeper", mode: "0755", owner: "{{ openvpn_keeper_account }}"}
      - path: "{{ openvpn_state_dir }}/links"
        mode: "0750"
        owner: "{{ openvpn_keeper_account }}"
        group: "{{ openvpn_links_account }}"

# This comes before server.conf, with which OpenVPN lets nobody in unless the keeper answers.
- name: Install the keeper
  airlift.host.files:
    files:
      - path: "{{ openvpn_config_dir }}/keeper/{{ item }}.py"
        src: keeper/{{ item }}.py
        mode: "0644"
  loop: [access, codes, history, links, logins, management, names, routes, rules, sessions, table, keeper]

- name: Write the server's configuration
  airlift.host.files:
    files:
      - path: "{{ openvpn_config_dir }}/server.conf"
        template: server.conf.j2
        mode: "0644"
      - path: "{{ openvpn_unit_dir }}/airlift-openvpn.service"
        template: airlift-openvpn.service.j2
        mode: "0644"
      - path: "{{ openvpn_unit_dir }}/airlift-vpn-ssh.service"
        template: airlift-vpn-ssh.service.j2
        mode: "0644"
      - path: "{{ openvpn_unit_dir }}/airlift-vpn-ssh-socket.service"
        template: airlift-vpn-ssh-socket.service.j2
        mode: "0644"

- name: Install the programs and the firewall
  ansible.builtin.include_tasks: "{{ openvpn_installation }}.yml"

- name: Start the unit that keeps sshd's ports open
  airlift.host.unit:
    name: airlift-vpn-ssh.service
    state: started

- name: Enable the unit that does so for a socket-activated sshd
  airlift.host.unit:
    name: airlift-vpn-ssh-socket.service

- name: Enable OpenVPN at boot
  airlift.host.unit:
    name: airlift-openvpn.service

- name: Set up the keeper, which enforces each user's access
  ansible.builtin.import_tasks: keeper.yml

- name: Set up the download links
  ansible.builtin.include_tasks: links.yml
  when: openvpn_public_address | length > 0
