# shellcheck shell=sh disable=SC2154
# set_aside NAME leaves the host with no member that could start, and keeps its data as $data/NAME.
# uses: stop
set_aside() {
	stop_etcd
	rm -f "$etcd_open_file" "$etcd_identity_file"
	if [ -e "$data/member" ]; then
		rm -rf "${data:?}/$1"
		mv "$data/member" "$data/$1"
	fi
}
