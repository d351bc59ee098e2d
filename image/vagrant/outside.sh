#!/usr/bin/env bash
# Stands in for the internet until its input ends: outside.sh LOG. It needs root.
# A listener in a namespace one hop from this machine appends all that it hears to LOG.
# Its address and port are printed.
set -euo pipefail

log=$1
name=airlift-outside
near=198.51.100.1
far=198.51.100.2
port=7000
listeners=()

# A run that was killed may have left the namespace and its link.
clean() {
	[ ${#listeners[@]} = 0 ] || kill "${listeners[@]}" || true
	ip link delete "$name" 2>/dev/null || true
	ip netns delete "$name" 2>/dev/null || true
}
clean
trap clean EXIT

ip netns add "$name"
ip link add "$name" type veth peer name eth0 netns "$name"
ip address add "$near/30" dev "$name"
ip link set "$name" up
ip -n "$name" address add "$far/30" dev eth0
ip -n "$name" link set eth0 up
ip -n "$name" route add default via "$near"

for socket in "TCP4-LISTEN:$port,fork" "UDP4-RECV:$port"; do
	ip netns exec "$name" socat -u "$socket" "OPEN:$log,append" &
	listeners+=($!)
done
for _ in {1..100}; do
	if [ "$(ss -N "$name" -Htuln | wc -l)" = 2 ]; then
		echo "$far $port"
		read -r -t 1800 || true
		exit
	fi
	sleep 0.1
done
echo "socat does not listen" >&2
exit 1
