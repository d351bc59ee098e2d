# shellcheck shell=sh disable=SC2154
# Prints a line for each fact that holds. $data is the data directory, and the arguments are addresses of peers.
# If $last_sighting still holds, "as-before" stands for the facts that cost most to find.

written=0
for entry in $(cd "$data" 2>/dev/null && stat -c %U:%Y:%n member member/* member/*/* 2>/dev/null); do
	[ "${entry%%:*}" = "$etcd_account" ] || echo misowned
	entry=${entry#*:}
	case $entry in *:member/wal/*.wal) written=${entry%%:*} ;; esac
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
stat -f -c 'free %a %S %d %c' "$nearest/"
# Files come and go while etcd runs.
du -sb "$data"/member/snap/* "$data"/member/wal "$data"/member.* "$data"/snapshot*.db \
	"$data/$etcd_drill_name"* 2>/dev/null |
	while read -r bytes path; do
		echo "size $bytes ${path#"$data"/}"
	done
for peer; do
	echo "route $(ip -o route get "$peer" 2>/dev/null)"
done
[ ! -e "$data/joined-as" ] || echo "joined $(cat "$data/joined-as")"
[ ! -e "$data/$etcd_stage_name/member" ] || echo staged

# describe_process PID sets sighting, which stays the same while that process and all that was installed do.
describe_process() {
	read -r status 2>/dev/null <"/proc/$1/stat" || return 0
	# shellcheck disable=SC2086
	set -- $status
	read -r now _ </proc/uptime
	echo "uptime $((${now%.*} - ${22} / 100))"
	[ "$3" != T ] || echo frozen
	sighting=$1-${22}-${stamp:-none}
}

# shellcheck disable=SC3013
runs_current_binary() { [ "/proc/$1/exe" -ef "$etcd_binary" ]; }

read -r boot </proc/sys/kernel/random/boot_id
echo "boot $boot"
sighting=
pid=${last_sighting:-0}
pid=${pid%%-*}
if [ -n "${stamp-}" ] && [ -e "$etcd_open_file" ] && runs_current_binary "$pid"; then
	describe_process "$pid" >/dev/null
	if [ "$sighting" = "$last_sighting" ]; then
		describe_process "$pid"
		echo as-before
		exit 0
	fi
fi

stat -c 'mount %m' "$nearest/"
[ ! -e "$etcd_config_dir/server.pem" ] || echo "certificate $(sha256sum <"$etcd_config_dir/server.pem")"
for property in $(systemctl show -p MainPID,SubState,NRestarts,InvocationID,UnitFileState "$etcd_unit"); do
	echo "${property%%=*} ${property#*=}"
	case $property in MainPID=*) pid=${property#*=} ;; esac
done
if [ "$pid" != 0 ]; then
	echo running
	describe_process "$pid"
	[ -z "${stamp-}" ] || echo "sighting $sighting"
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
