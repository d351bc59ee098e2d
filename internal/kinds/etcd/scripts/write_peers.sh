# shellcheck shell=sh disable=SC2154
# Notes the member's own id, and the addresses of the peers that it asks at each start whether it still belongs.
echo "$peers" | replace_file "$etcd_peers_file"
echo "$member_id" | replace_file "$etcd_identity_file"
