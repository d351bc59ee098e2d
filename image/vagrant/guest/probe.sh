#!/usr/bin/env bash
# Runs on a VM, as root, and tries to send NAME to a listener: probe.sh NAME ADDRESS PORT.
set -euo pipefail

name=$1
address=$2
port=$3
tried=()

send() {
	for protocol in udp tcp; do
		timeout 5 bash -c "echo '$name $protocol $1' >/dev/$protocol/$address/$port" 2>/dev/null || true
	done
	tried+=("$1")
}

send "by its own routes"

# A missing route is no barrier to root, so the host is also tried as a router on every network.
# libvirt gives it a network's first address, and VirtualBox's NAT the second.
trap 'ip route flush "$address/32"' EXIT
for network in $(ip -4 route show scope link | awk '$1 ~ /\// && $3 !~ /^tun/ { print $1 }' | sort -u); do
	for gateway in "${network%.*}".{1,2}; do
		ip route replace "$address/32" via "$gateway"
		send "via $gateway"
	done
done

printf -v ways '%s, ' "${tried[@]}"
echo "$name tried ${ways%, }"
