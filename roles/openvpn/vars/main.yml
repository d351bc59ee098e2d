---
# internal/openvpn/host.go and files/keeper rely on these.
openvpn_account: airlift-openvpn
openvpn_keeper_account: airlift-vpn-keeper
openvpn_links_account: airlift-vpn-links
openvpn_config_dir: /etc/airlift-openvpn
openvpn_keys_dir: "{{ openvpn_config_dir }}/keys"
openvpn_state_dir: /var/lib/airlift-openvpn
openvpn_interface: airlift0
openvpn_unit_dir: /etc/systemd/system
