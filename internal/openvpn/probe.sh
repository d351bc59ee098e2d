# shellcheck shell=sh disable=SC2154
# Prints a line for each fact that holds. It must get through on a host that has nothing of the server yet.
state=/var/lib/airlift-openvpn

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
[ ! -x /usr/share/easy-rsa/easyrsa ] || [ ! -e /etc/systemd/system/airlift-vpn-keeper.service ] || echo installed
# Asked about a transient unit that has gone, systemd logs an error.
rollback=airlift-ufw-rollback.timer
[ ! -e "/run/systemd/transient/$rollback" ] || ! systemctl is-active --quiet "$rollback" || echo unconfirmed

for file in /etc/airlift-openvpn/keys/* "$state/crl.pem" "$state/access.json"; do
	[ ! -f "$file" ] || echo "file $file $(stat -c %a,%G "$file") $(sha256sum <"$file")"
done
for file in "$state"/keeper/clients/* "$state"/cut/*; do
	[ ! -f "$file" ] || echo "${file%/*} ${file##*/}"
done
cat /run/airlift-vpn-keeper/status 2>/dev/null || true

for name in airlift-openvpn airlift-vpn-links; do
	systemctl is-active --quiet "$name.service" || continue
	echo "running $name"
	case $(readlink "/proc/$(systemctl show --value -p MainPID "$name.service")/exe") in
	*" (deleted)") echo "stale $name" ;;
	*) sha256sum --status -c "/run/$name/started-with" 2>/dev/null || echo "stale $name" ;;
	esac
done

# OpenVPN's event loop rewrites this file every five seconds.
status=/run/airlift-openvpn/status
if [ -s "$status" ] && [ $(($(date +%s) - $(stat -c %Y "$status"))) -lt 30 ]; then
	echo "connected $(grep -c '^CLIENT_LIST,[0-9a-z]*,' "$status")"
fi
