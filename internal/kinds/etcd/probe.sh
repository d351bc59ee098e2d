# shellcheck shell=sh disable=SC2154
# Prints a line for each fact that holds. $data is the data directory.
unit=airlift-etcd.service

written=0
for log in "$data"/member/wal/*.wal; do
	[ ! -e "$log" ] || written=$(stat -c %Y "$log")
done
if [ "$written" != 0 ]; then
	echo "data $written"
else
	case $(systemctl is-system-running) in initializing | starting | stopping) echo booting ;; esac
	for needed in $(systemctl show --value -p Requires $unit); do
		case $needed in *.mount) systemctl is-active --quiet -- "$needed" || echo "unmounted $needed" ;; esac
	done
	for entry in "$data"/* "$data"/.[!.]*; do
		[ ! -e "$entry" ] || [ "${entry##*/}" = lost+found ] || echo occupied
	done
fi
nearest=$data
while [ ! -d "$nearest/" ]; do nearest=${nearest%/*}; done
echo "mount $(stat -c %m "$nearest/")"
[ ! -e "$data/restored/member" ] || echo staged
[ ! -e /etc/airlift-etcd/server.pem ] || echo "certificate $(sha256sum </etc/airlift-etcd/server.pem)"

pid=$(systemctl show --value -p MainPID $unit)
if [ "$pid" != 0 ]; then
	echo running
	case $(readlink "/proc/$pid/exe") in
	# Between fork and exec the main process is still systemd's, which must not pass for an outdated etcd.
	'' | */systemd | */systemd-executor) ;;
	"$(readlink -f /opt/airlift/current/etcd/bin/etcd)") sha256sum --status -c /run/airlift-etcd/started-with 2>/dev/null || echo stale ;;
	*) echo stale ;;
	esac
fi
if [ -e /var/lib/airlift-etcd/open.nft ] && ! "$nft" list table inet airlift_etcd_gate >/dev/null 2>&1; then echo open; fi
