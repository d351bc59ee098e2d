# shellcheck shell=sh disable=SC2154
# Starts a member on its data. It first asks $peers, a list of addresses, whether it still belongs.
[ "$(cat "$etcd_peers_file" 2>/dev/null)" = "$peers" ] || echo "$peers" | replace_file "$etcd_peers_file"
systemctl start "$etcd_unit"
