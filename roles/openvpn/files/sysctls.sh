# shellcheck shell=sh
# Managed by Airlift, which undoes any edit.
# The start of ufw.sh and of forwarding.sh: notes the host's own forwarding, and puts it back.
set -eu
# What the host was like. An earlier Airlift recorded less, so most files there may be absent.
before=/var/lib/airlift-openvpn/before

# The settings that the keeper changes, or that the kernel resets when forwarding is switched, and the arguments.
record_sysctls() (
	cd /proc/sys
	for key in net/ipv[46]/conf/default/forwarding net/ipv[46]/conf/*/forwarding net/ipv6/conf/*/accept_ra \
		net/ipv4/conf/all/accept_redirects "$@"; do
		case $key in
		*/all/forwarding | */ip_forward) continue ;;
		esac
		[ ! -e "$key" ] || echo "$key $(cat "$key")"
	done
)

set_sysctl() { [ ! -e "/proc/sys/$1" ] || [ "$(cat "/proc/sys/$1")" = "$2" ] || echo "$2" >"/proc/sys/$1"; }

put_back_sysctls() {
	# The kernel starts to accept redirects when forwarding ends.
	redirects=$(cat /proc/sys/net/ipv4/conf/all/accept_redirects)
	set_sysctl net/ipv4/ip_forward "$(cat "$before/ip_forward")"
	set_sysctl net/ipv4/conf/all/accept_redirects "$redirects"
	[ ! -e "$before/forwarding" ] || set_sysctl net/ipv6/conf/all/forwarding "$(cat "$before/forwarding")"
	[ ! -e "$before/sysctls" ] || while read -r key value; do
		set_sysctl "$key" "$value"
	done <"$before/sysctls"
}

remember_sysctls() {
	cp /proc/sys/net/ipv4/ip_forward "$before"
	[ ! -e /proc/sys/net/ipv6 ] || cp /proc/sys/net/ipv6/conf/all/forwarding "$before"
	record_sysctls "$@" >"$before/sysctls"
}

