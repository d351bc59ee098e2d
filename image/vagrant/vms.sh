# shellcheck shell=bash
# How the scripts here reach the VMs. Source it in the top directory.

export VAGRANT_CHECKPOINT_DISABLE=1
nodes=(etcd-1 etcd-2 etcd-3 vpn)
# shellcheck disable=SC2034
closed=(provisioner "${nodes[@]}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

say() { printf '\n== %s\n' "$*"; }

# Vagrant takes seconds to start, so it is asked once and plain ssh does the rest.
locate() { vagrant ssh-config "$@" >"$work/ssh_config"; }

# on VM COMMAND runs a shell command as root.
on() {
	ssh -F "$work/ssh_config" -o BatchMode=yes -o ConnectTimeout=60 -o ServerAliveInterval=30 "$1" \
		"sudo bash -c $(printf %q "$2")"
}
