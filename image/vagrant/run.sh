#!/usr/bin/env bash
# The steps behind `make vagrant`, in the order given: boot, provision, check.
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=image/vagrant/vms.sh
. image/vagrant/vms.sh

guest=/root/airlift

boot() {
	say "Booting the VMs"
	vagrant up --no-tty --no-destroy-on-error
}

provision() {
	locate "${closed[@]}"
	say "Carrying Airlift and its bundle to the provisioner"
	tar -cf - -C bin airlift -C ../dist bundle.tar bundle.pub -C ../examples etcd.yaml openvpn.yaml \
		-C ../image/vagrant machines.yaml -C guest airlift.service provision.sh clients.sh |
		on provisioner "mkdir -p $guest && tar -xmf - --no-same-owner -C $guest"
	key=$(on provisioner "cd $guest && { [ -e ops ] || ssh-keygen -q -t ed25519 -N '' -f ops; } && cat ops.pub")
	for node in "${nodes[@]}"; do
		on "$node" \
			"cd ~vagrant/.ssh && { grep -qF '$key' authorized_keys || printf '\n%s\n' '$key' >>authorized_keys; }"
	done
	say "Making a VPN server and an etcd cluster"
	on provisioner "$guest/provision.sh"
}

check() {
	locate "${closed[@]}"
	say "Using both as a client"
	on provisioner "$guest/clients.sh"
	image/vagrant/egress.sh
}

for step; do
	started=$SECONDS
	case $step in
	boot) boot ;;
	provision) provision ;;
	check) check ;;
	*)
		echo "usage: $0 boot|provision|check ..." >&2
		exit 2
		;;
	esac
	echo "$step: done in $((SECONDS - started)) s"
done
