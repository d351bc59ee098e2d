# shellcheck shell=sh disable=SC2154
# Naming an SSH connection by the process that serves it, so that another connection can end it.

# describe PID sets name, parent and session. A process id can be reused, but not with the same start time.
describe() {
	read -r stat <"/proc/$1/stat" || return 1
	read -r name <"/proc/$1/comm" || return 1
	# shellcheck disable=SC2086
	set -- "$1" ${stat##*) }
	parent=$3
	session="$1-${21}-$(cat /proc/sys/kernel/random/boot_id)"
}

own_session() {
	parent=$$
	while [ "$parent" -gt 1 ] && describe "$parent"; do
		case $name in
		sshd | sshd-session | dropbear) echo "$session" && return 0 ;;
		esac
	done
	echo "cannot find the sshd of this connection among its processes" >&2
	return 1
}

end_session() {
	if describe "${1%%-*}" 2>/dev/null && [ "$session" = "$1" ]; then
		kill -KILL "${1%%-*}" || [ ! -e "/proc/${1%%-*}" ]
	fi
}
