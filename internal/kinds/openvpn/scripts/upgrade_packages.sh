# shellcheck shell=sh disable=SC2154
# Upgrades the packages that the arguments name. A service without its started-with file is due for a restart.
rm -f "/run/$openvpn_unit/started-with" "/run/$openvpn_links_unit/started-with"
status=0
sh "$openvpn_config_dir/packages.sh" upgrade "$@" >/dev/null || status=$?
systemctl restart "$openvpn_keeper_unit"
exit $status
