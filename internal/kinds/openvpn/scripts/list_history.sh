# shellcheck shell=sh disable=SC2154
# Prints the name and the size of each file of the keeper's history.
(cd "$openvpn_state_dir/keeper/history" && stat -c 'history %n %s' ./*-*-*) 2>/dev/null || true
