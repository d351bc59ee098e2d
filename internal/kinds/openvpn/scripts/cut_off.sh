# shellcheck shell=sh disable=SC2154
# Takes access away from the users whose ids are the arguments. It gives none, whatever else is pending.
# uses: reload_keeper
mkdir -p "$openvpn_state_dir/cut"
cd "$openvpn_state_dir/cut" || exit
touch . "$@"
sync "$openvpn_state_dir/cut"
reload_keeper
