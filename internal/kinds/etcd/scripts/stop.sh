# shellcheck shell=sh disable=SC2154
# stop_etcd kills a process that cannot end in good order, as one without a quorum cannot. Its log is safe either way.
stop_etcd() {
	if ! timeout 2 systemctl stop "$etcd_unit"; then
		systemctl kill --signal=KILL "$etcd_unit" || true
		systemctl stop "$etcd_unit" || true
	fi
	[ "$(systemctl show --value -p MainPID "$etcd_unit")" = 0 ]
}
