---
# The daemon and its scripts read these too. The programs in files/ are copied as they are, and so repeat some.
openvpn_account: airlift-openvpn
openvpn_keeper_account: airlift-vpn-keeper
openvpn_links_account: airlift-vpn-links

# Each of these is a service, and has a directory of the same name in /run.
openvpn_unit: airlift-openvpn
openvpn_keeper_unit: airlift-vpn-keeper
openvpn_links_unit: airlift-vpn-links
openvpn_rollback_timer: airlift-ufw-rollback.timer

openvpn_config_dir: /etc/airlift-openvpn
openvpn_keys_dir: "{{ openvpn_config_dir }}/keys"
openvpn_state_dir: /var/lib/airlift-openvpn
openvpn_unit_dir: /etc/systemd/system
openvpn_interface: airlift0

openvpn_portable_dir: /opt/airlift/current/openvpn-portable
openvpn_way: "{{ openvpn_ways[openvpn_installation] }}"
openvpn_ways:
  packages:
    openvpn: /usr/sbin/openvpn
    nginx: /usr/sbin/nginx
    # The host's own Python resolves names with all of the host's name services.
    python: /usr/bin/python3 -E -s -B
    environment: ""
    firewall_script: "{{ openvpn_config_dir }}/ufw.sh"
    iptables_scripts: ["{{ openvpn_config_dir }}/ufw.sh"]
    ssh_units: ssh.service
    ssh_sockets: ssh.socket
  portable:
    openvpn: "{{ openvpn_portable_dir }}/bin/openvpn"
    nginx: "{{ openvpn_portable_dir }}/bin/nginx"
    python: /opt/airlift/current/ansible/bin/python3
    # The host's openssl.cnf may name providers that the layer's OpenSSL cannot load.
    environment: OPENSSL_CONF=/dev/null
    firewall_script: /etc/airlift-firewall/openings.sh
    iptables_scripts: []
    ssh_units: ssh.service sshd.service
    ssh_sockets: ssh.socket sshd.socket

# `airlift bundle build` refuses older ones. OpenVPN 2.5 lacks disable-dco, and nginx 1.18 lacks -e.
openvpn_oldest_packages: openvpn=2.6 nginx=1.19.5 python3=3.11
