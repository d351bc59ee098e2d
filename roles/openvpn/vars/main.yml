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
