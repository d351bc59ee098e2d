#!/usr/bin/env bash
# Runs on the provisioner, as root: uses the cluster from the VPC, and then from outside through the VPN.
set -euo pipefail
cd "$(dirname "$0")"

members=(10.20.1.11 10.20.1.12 10.20.1.13)
vpn=10.20.1.14
# New at each run, so that an earlier run's write cannot pass for this one's.
value=$(cat /proc/sys/kernel/random/uuid)
client=

fail() {
	echo "FAILED: $*" >&2
	exit 1
}
laptop() { ip netns exec laptop "$@"; }
# A member that has only just booted needs a while.
retry() {
	local deadline=$((SECONDS + 180))
	until "$@" 2>last-error; do
		if [ "$SECONDS" -ge "$deadline" ]; then
			cat last-error >&2
			return 1
		fi
		sleep 1
	done
}

# The VM has no way to a mirror, so OpenVPN comes from the packages that Airlift pushed to the server.
install_clients() {
	[ -e tools/bin/etcdctl ] || airlift bundle extract bundle.tar etcd-tools --trust bundle.pub --out tools
	! command -v openvpn >/dev/null || return 0
	mkdir -p /srv/openvpn
	ssh -i ops -o StrictHostKeyChecking=accept-new -o LogLevel=error "vagrant@$vpn" \
		sudo tar -cf - -C /opt/airlift/current/openvpn/ . |
		tar -xf - -C /srv/openvpn
	echo 'deb [trusted=yes] file:/srv/openvpn ./' >openvpn.list
	local apt=(apt-get --yes -o Dir::Etc::SourceList="$PWD/openvpn.list" -o Dir::Etc::SourceParts=-)
	{
		"${apt[@]}" update && DEBIAN_FRONTEND=noninteractive "${apt[@]}" install --no-install-recommends openvpn
	} >apt.log 2>&1 || fail "cannot install the OpenVPN client: $(tail apt.log)"
}

expect_everywhere() {
	for member in "${members[@]}"; do
		got=$(ETCDCTL_ENDPOINTS=https://$member:2379 retry etcdctl get --print-value-only "$1")
		[ "$got" = "$value" ] || fail "$member has '$got' for $1, not '$value'"
	done
}

# The laptop is a namespace on the public network alone. ipvlan shares the VM's MAC address, as VirtualBox demands.
make_laptop() {
	local public
	public=$(ip -brief address show to 203.0.113.0/24 | cut -d' ' -f1)
	ip netns add laptop
	ip link add wan link "$public" netns laptop type ipvlan mode l2
	laptop ip address add 203.0.113.21/24 dev wan
	laptop ip link set wan up
}

remove_laptop() {
	[ -z "$client" ] || { kill "$client" && wait "$client"; } || true
	laptop ip link delete wan 2>/dev/null || true
	ip netns delete laptop 2>/dev/null || true
}

install_clients
PATH=$PWD/tools/bin:$PATH
exports=$(airlift etcd env kv)
eval "$exports"
export ETCDCTL_DIAL_TIMEOUT=20s ETCDCTL_COMMAND_TIMEOUT=20s

retry etcdctl put from-vpc "$value" >/dev/null
expect_everywhere from-vpc
echo "etcd: a write from the VPC is read back from ${members[*]}"

remove_laptop
trap remove_laptop EXIT
make_laptop
! laptop ip route get "${members[0]}" >/dev/null 2>&1 || fail "the laptop has a route to the VPC without a tunnel"
(umask 077 && airlift vpn profile laptop-1 >laptop-1.ovpn)
ip netns exec laptop openvpn --config laptop-1.ovpn >openvpn.log 2>&1 &
client=$!
retry grep -q 'Initialization Sequence Completed' openvpn.log ||
	fail "the tunnel did not come up: $(tail openvpn.log)"
echo "OpenVPN: a client outside the VPC has a tunnel: $(laptop ip route get "${members[0]}" | sed -n 's/ uid.*//p')"

retry laptop etcdctl put from-vpn "$value" >/dev/null
expect_everywhere from-vpn
echo "OpenVPN: a write through the tunnel is read back from ${members[*]}"
