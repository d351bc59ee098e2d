# shellcheck shell=sh disable=SC2154
# Opens the client port. The file keeps it open from now on, and its "add" works whether or not the gate is there.
rm -f "$etcd_bootstrap_file"
echo "add table inet $etcd_gate_table; delete table inet $etcd_gate_table" | replace_file "$etcd_open_file"
"$etcd_nft" --file "$etcd_open_file"
