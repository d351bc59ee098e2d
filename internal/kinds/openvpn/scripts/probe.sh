# shellcheck shell=sh disable=SC2154
# Prints a line for each fact that holds. It must get through on a host that has nothing of the server yet.

# sudo hides the variable from this shell, but has it itself.
connection=${SSH_CONNECTION:-$(tr '\0' '\n' </proc/$PPID/environ | while read -r line; do
	case $line in SSH_CONNECTION=*) echo "$line" ;; esac
done)}
connection=${connection#*=}
echo "ssh ${connection##* }"
echo "from ${connection%% *}"
command -v apt-get >/dev/null || echo "lacks apt-get"
[ -c /dev/net/tun ] || echo "lacks /dev/net/tun"
[ "$(cat /proc/sys/net/ipv6/conf/default/disable_ipv6 2>/dev/null)" != 0 ] || echo ipv6
if [ -x /usr/share/easy-rsa/easyrsa ] && [ -e "$openvpn_unit_dir/$openvpn_keeper_unit.service" ]; then
	echo installed
fi
# Asked about a transient unit that has gone, systemd logs an error.
if [ -e "/run/systemd/transient/$openvpn_rollback_timer" ] && systemctl is-active --quiet "$openvpn_rollback_timer"; then
	echo unconfirmed
fi

for file in "$openvpn_keys_dir"/* "$openvpn_state_dir/crl.pem" "$openvpn_state_dir/access.json"; do
	[ ! -f "$file" ] || echo "file $file $(stat -c %a,%G "$file") $(sha256sum <"$file")"
done
for file in "$openvpn_state_dir"/keeper/clients/*; do
	[ ! -f "$file" ] || echo "admitted ${file##*/}"
done
for file in "$openvpn_state_dir"/cut/*; do
	[ ! -f "$file" ] || echo "cut ${file##*/}"
done
# The keeper adds the lines "loaded DIGEST", "applied DIGEST" and "unresolved NAME".
cat "/run/$openvpn_keeper_unit/status" 2>/dev/null || true

for name in "$openvpn_unit" "$openvpn_links_unit"; do
	systemctl is-active --quiet "$name.service" || continue
	echo "running $name"
	case $(readlink "/proc/$(systemctl show --value -p MainPID "$name.service")/exe") in
	*" (deleted)") echo "stale $name" ;;
	*) sha256sum --status -c "/run/$name/started-with" 2>/dev/null || echo "stale $name" ;;
	esac
done

# OpenVPN's event loop rewrites this file every five seconds.
status=/run/$openvpn_unit/status
if [ -s "$status" ] && [ $(($(date +%s) - $(stat -c %Y "$status"))) -lt 30 ]; then
	echo "connected $(grep -c '^CLIENT_LIST,[0-9a-z]*,' "$status")"
fi
