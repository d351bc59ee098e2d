# shellcheck shell=sh
# Managed by Airlift, which undoes any edit.
# Lets the service through the host's own firewall. The program in openings.d does that, and lists the actions.
# watches: /etc/ufw /etc/default/ufw /etc/firewalld /run/firewalld /etc/airlift-firewall
set -euf
current=/opt/airlift/current

# This spares a host without a firewall the start of Python at each inspection.
has_nothing_to_do() {
	[ ! -e /etc/ufw/ufw.conf ] && [ ! -e /etc/firewalld ] || return 1
	case $(cat "${0%.sh}.json" /proc/net/ip_tables_names 2>/dev/null) in
	*'"default_deny": true'* | *filter*) return 1 ;;
	esac
	tables=$($current/nftables/bin/nft list tables) || return 1
	for word in $tables; do
		case $word in
		airlift_firewall) return 1 ;;
		table | inet | airlift_*) ;;
		*) return 1 ;;
		esac
	done
}

has_nothing_to_do || exec $current/ansible/bin/python3 -S "${0%.sh}.d/openings.py" "$1"
