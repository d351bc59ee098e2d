# shellcheck shell=sh disable=SC2154
# Prints a line for each fact that holds. $data is the data directory.

written=0
for log in "$data"/member/wal/*.wal; do
	[ ! -e "$log" ] || written=$(stat -c %Y "$log")
done
if [ "$written" != 0 ]; then
	echo "data $written"
else
	case $(systemctl is-system-running) in initializing | starting | stopping) echo booting ;; esac
	for needed in $(systemctl show --value -p Requires "$etcd_unit"); do
		case $needed in *.mount) systemctl is-active --quiet -- "$needed" || echo "unmounted $needed" ;; esac
	done
	for entry in "$data"/* "$data"/.[!.]*; do
		[ ! -e "$entry" ] || [ "${entry##*/}" = lost+found ] || echo occupied
	done
fi
nearest=$data
while [ ! -d "$nearest/" ]; do
	nearest=${nearest%/*}
done
echo "mount $(stat -c %m "$nearest/")"
[ ! -e "$data/$etcd_stage_name/member" ] || echo staged
[ ! -e "$etcd_config_dir/server.pem" ] || echo "certificate $(sha256sum <"$etcd_config_dir/server.pem")"

pid=$(systemctl show --value -p MainPID "$etcd_unit")
if [ "$pid" != 0 ]; then
	echo running
	case $(readlink "/proc/$pid/exe") in
	# Between fork and exec the main process is still systemd's, which must not pass for an outdated etcd.
	'' | */systemd | */systemd-executor) ;;
	"$(readlink -f "$etcd_binary")") sha256sum --status -c "$etcd_started_with_file" 2>/dev/null || echo stale ;;
	*) echo stale ;;
	esac
fi
if [ -e "$etcd_open_file" ] && ! "$etcd_nft" list table inet "$etcd_gate_table" >/dev/null 2>&1; then
	echo open
fi
