# shellcheck shell=sh disable=SC2154
# Prints at most $most bytes of the history's file $name, from $offset on.
tail -c "+$((offset + 1))" "$openvpn_state_dir/keeper/history/$name" | head -c "$most"
