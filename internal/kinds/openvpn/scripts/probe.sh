# shellcheck shell=sh disable=SC2154
# Prints a line for each fact that holds. It must get through on a host that has nothing of the server yet.

# uses: list_history tools
echo "clock $(date +%s)"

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
# shellcheck source=/dev/null
echo "release $(. /etc/os-release && echo "${ID:-linux}-${VERSION_ID:-unknown}")"
[ ! -L "$openvpn_portable_dir" ] || echo portable
if [ -e "$easy_rsa/easyrsa" ] && [ -e "$openvpn_unit_dir/$openvpn_keeper_unit.service" ]; then
	echo installed
elif [ -e /var/lib/dpkg/status ] && command -v dpkg >/dev/null; then
	echo "architecture $(dpkg --print-architecture)"
	echo "dpkg $(sha256sum </var/lib/dpkg/status)"
	[ -z "$(ls /var/lib/dpkg/updates)" ] || echo interrupted
	# AppArmor finds a profile by the program's path, so none applies to a layer's.
	# shellcheck disable=SC2013
	for profile in $(grep -sE '^[^ ]*(openvpn|nginx) \(enforce\)$' /sys/kernel/security/apparmor/profiles); do
		[ "$profile" != '(enforce)' ] || continue
		grep -qs /airlift- /etc/apparmor.d/local/*"${profile##*/}" || echo "apparmor $profile"
	done
fi
! grep -qs '^management-client-auth' "$openvpn_config_dir/server.conf" || echo keeper-admits
echo "packages $(stat -c %i,%Y /var/lib/dpkg/status 2>/dev/null)"
for lock in /var/lib/dpkg/lock-frontend /var/lib/dpkg/lock; do
	inode=$(stat -c %i "$lock" 2>/dev/null) || continue
	sed -n "s/^[0-9]*: POSIX .* \([0-9]*\) [0-9a-f:]*:$inode .*/\1/p" /proc/locks | while read -r pid; do
		[ -z "$(find "/proc/$pid/fd" -lname "$lock" 2>/dev/null)" ] ||
			echo "locked $lock, which process $pid ($(cat "/proc/$pid/comm")) holds"
	done
done
# Asked about a transient unit that has gone, systemd logs an error.
if [ -e "/run/systemd/transient/$openvpn_rollback_timer" ] && systemctl is-active --quiet "$openvpn_rollback_timer"; then
	echo unconfirmed
fi

for file in "$openvpn_keys_dir"/* "$openvpn_keys_dir/.server.pem" "$openvpn_state_dir"/*.pem "$openvpn_state_dir"/*.json; do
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
	# A client that has no address yet is still in its handshake.
	echo "connected $(sed -n 's/^CLIENT_LIST,\([0-9a-z]*\),[^,]*,[0-9].*/\1/p' "$status" | sort -u | wc -l)"
fi
