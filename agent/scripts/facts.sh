# shellcheck shell=sh disable=SC2154
# The facts that the preflight checks. This runs as the SSH user and changes nothing.
# It must finish even on a host that lacks its tools, in order to name them.

nearest_directory() {
	path=$1
	while [ ! -d "$path/" ]; do
		path=${path%/*}
	done
	echo "${path:-/}"
}

platform() {
	echo "machine $(uname -m)"
	# shellcheck source=/dev/null
	echo "release $(. /etc/os-release && echo "${ID:-linux}-${VERSION_ID:-unknown}")"
}

# sudo puts a pipe in place of each stream that it logs. Looking for those finds every
# setting, tag and plugin that causes it, and none that does not apply to this user.
try_sudo() {
	pipes='[ ! -p /dev/stdin ] || echo piped-input >&2; [ ! -p /dev/stdout ] || echo piped-output >&2'
	if ! answer=$(sudo -n sh -c "$pipes" 2>&1 </dev/null >/dev/null); then
		echo "nosudo $answer"
		return
	fi
	for stream in input output; do
		case $answer in
		*"piped-$stream"*) echo "sudolog $stream" ;;
		esac
	done
}

as_root() {
	if [ "$(id -u)" = 0 ]; then
		"$@"
	else
		sudo -n "$@"
	fi
} </dev/null

# place prints where the layers really go, since /opt may be a link.
place() {
	for path in "${home%/*}" "$home"; do
		[ ! -L "$path" ] || [ -d "$path/" ] || echo "dangling $path"
	done
	real_home=$(readlink -m "$home")
	echo "home $real_home"
	target=$(nearest_directory "$real_home")
	echo "space $(stat -f -c '%a %S' "$target")"
	mount_point=$(stat -c %m "$target")
	while read -r _ point _ options _; do
		[ "$point" != "$mount_point" ] || echo "mount $options"
	done </proc/self/mounts
	while [ -n "$target" ]; do
		case $(stat -c %A "$target") in
		*[-T]) echo "closed $target" ;;
		esac
		target=${target%/*}
	done
}

# RHEL 8's systemd is older than 243, and has been given what Airlift's units need of that.
systemd_age() {
	# shellcheck disable=SC2046
	set -- $(systemctl --version)
	[ "${2:-243}" -lt 243 ] || return 0
	case $(/lib/systemd/systemd --dump-configuration-items) in
	*ExecCondition=*) ;;
	*) echo "oldsystemd $2" ;;
	esac
}

policies() {
	if [ "$(cat /sys/fs/selinux/enforce)" = 1 ]; then
		echo "context $(as_root id -Z)"
		echo "label $(as_root matchpathcon -n "$real_home/layers/layer/bin/program")"
	fi
	[ -e /etc/fapolicyd ] && systemctl is-active --quiet fapolicyd.service || return 0
	echo fapolicyd
	as_root cat /etc/fapolicyd/fapolicyd.conf /etc/fapolicyd/compiled.rules /etc/fapolicyd/fapolicyd.rules |
		while read -r line; do
			case $line in
			permissive* | allow* | deny*) echo "fapolicyd $line" ;;
			esac
		done
}

# facts UNIT...
facts() {
	set +e
	echo "clock $(date +%s.%N)"
	echo "kernel $(uname -s)"
	echo "boot $(cat /proc/sys/kernel/random/boot_id)"
	platform
	# shellcheck source=/dev/null
	echo "os $(. /etc/os-release && echo "$PRETTY_NAME")"
	for program in systemctl systemd-sysusers tar gzip basename cat chmod chown comm date dd env id ln ls \
		mkdir mkfifo mktemp mv readlink rm rmdir sha256sum sort stat sync timeout touch uname; do
		command -v "$program" >/dev/null || echo "lacks $program"
	done
	[ -d /run/systemd/system ] || echo "nosystemd"
	[ "$(id -u)" = 0 ] || try_sudo

	systemd_age
	place
	policies
	for layer in "$layers"/*; do
		echo "layer ${layer##*/}"
	done

	# The shell reads a byte at a time, which /proc serves slowly, so cat goes in between.
	cat /proc/net/fib_trie /dev/null | while read -r first second third; do
		[ "$first" != '|--' ] || address=$second
		[ "$first $second $third" != '/32 host LOCAL' ] || echo "address $address"
	done
	cat /proc/net/tcp /proc/net/tcp6 | while read -r _ address _ status _; do
		[ "$status" != 0A ] || echo "listens ${address#*:}"
	done
	cat /proc/net/udp /proc/net/udp6 | while read -r _ address _; do
		echo "bound ${address#*:}"
	done
	for unit; do
		echo "pid $unit $(systemctl show --value -p MainPID "$unit")"
	done
	return 0
} 2>/dev/null
