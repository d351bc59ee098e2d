#!/usr/bin/env bash
# Runs on the provisioner, as root: starts the daemon and applies the manifests beside this file.
set -euo pipefail
cd "$(dirname "$0")"

run() {
	echo "\$ $*"
	"$@"
}

install airlift /usr/local/bin/
install --mode=644 airlift.service /etc/systemd/system/
systemctl --quiet enable airlift
systemctl restart airlift
if ! timeout 300 sh -c 'until airlift get machine >/dev/null 2>&1; do sleep 1; done'; then
	journalctl --no-pager --lines=20 --unit=airlift
	exit 1
fi

run airlift ssh-key add ops ops
run airlift apply -f machines.yaml --wait
# The server goes first: emulated members keep the host's CPUs busy even when idle.
run airlift apply -f openvpn.yaml --wait --timeout 30m
run airlift apply -f etcd.yaml --wait --timeout 30m
run airlift get etcd
run airlift get openvpn
