# shellcheck shell=sh disable=SC2154
# Writes the keys and the users' access, and has the keeper enforce that in place of any earlier cut-off.
# uses: reload_keeper write_files
# The server's own key comes last, since its unit does not start without it.
if [ -n "$staged_key" ]; then
	mv "$openvpn_keys_dir/.server.pem" "$openvpn_keys_dir/server.pem"
	sync "$openvpn_keys_dir"
fi
rm -rf "${openvpn_state_dir:?}/cut"
reload_keeper
