# shellcheck shell=sh disable=SC2154
# Prints the history's files, and the open sessions with their bytes so far.
# uses: list_history tools
sed 's/^/session /' "/run/$openvpn_keeper_unit/sessions" 2>/dev/null || true
