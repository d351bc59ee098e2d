# shellcheck shell=sh disable=SC2154
# set_aside NAME leaves the host with no member that could start, and keeps its data as $data/NAME.
# etcd is killed if it cannot end in good order, as one without a quorum cannot. Its log is safe either way.
set_aside() {
	if ! timeout 2 systemctl stop "$etcd_unit"; then
		systemctl kill --signal=KILL "$etcd_unit" || true
		systemctl stop "$etcd_unit" || true
	fi
	[ "$(systemctl show --value -p MainPID "$etcd_unit")" = 0 ]
	rm -f "$etcd_open_file" "$etcd_identity_file"
	if [ -e "$data/member" ]; then
		rm -rf "${data:?}/$1"
		mv "$data/member" "$data/$1"
	fi
}
