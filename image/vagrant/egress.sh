#!/usr/bin/env bash
# Proves that no VM reaches a listener beyond this machine, while the same probe from a VM with NAT does.
# The listener decides, so a packet that gets out counts even if no answer gets back.
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=image/vagrant/vms.sh
. image/vagrant/vms.sh

heard=$work/heard
as_root() {
	if [ "$EUID" = 0 ]; then
		"$@"
	else
		sudo "$@"
	fi
}
probe() { on "$1" "bash -s $1 $address $port" <image/vagrant/guest/probe.sh; }
control_heard() { grep -q '^control tcp ' "$heard" && grep -q '^control udp ' "$heard"; }

say "Booting a control VM, with NAT"
trap 'vagrant destroy --force control >/dev/null; rm -rf "$work"' EXIT
if ! vagrant up --no-tty control >"$work/control.log"; then
	cat "$work/control.log"
	exit 1
fi
locate "${closed[@]}" control

: >"$heard"
coproc OUTSIDE { as_root image/vagrant/outside.sh "$heard"; }
read -r -t 300 address port <&"${OUTSIDE[0]}"

say "Probing $address, port $port, from every VM"
probes=()
for vm in "${closed[@]}"; do
	probe "$vm" &
	probes+=($!)
done
for pid in "${probes[@]}"; do
	wait "$pid"
done
# The control goes last: once it is heard, the listener has been alive throughout.
probe control
for _ in {1..100}; do
	! control_heard || break
	sleep 0.1
done
echo >&"${OUTSIDE[1]}"
wait

echo "The listener heard:"
sed 's/^/  /' "$heard"
if ! control_heard; then
	echo "FAILED: the control did not get out by both TCP and UDP, so the others' silence proves nothing." >&2
	exit 1
fi
leaks=$(awk '$1 != "control" { print $1 }' "$heard" | sort -u | xargs)
if [ -n "$leaks" ]; then
	echo "FAILED: these VMs can reach out: $leaks" >&2
	exit 1
fi
echo "Only the control got out."
