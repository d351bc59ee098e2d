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

# facts UNIT...
facts() {
	set +e
	echo "clock $(date +%s.%N)"
	echo "kernel $(uname -s)"
	echo "boot $(cat /proc/sys/kernel/random/boot_id)"
	platform
	# shellcheck source=/dev/null
	echo "os $(. /etc/os-release && echo "$PRETTY_NAME")"
	for program in systemctl systemd-sysusers tar gzip basename cat chmod chown comm date dd env id ln \
		mkdir mkfifo mktemp mv readlink rm rmdir sha256sum sort stat sync timeout touch uname; do
		command -v "$program" >/dev/null || echo "lacks $program"
	done
	[ -d /run/systemd/system ] || echo "nosystemd"
	[ "$(id -u)" = 0 ] || try_sudo

	target=$(nearest_directory "$home")
	echo "space $(stat -f -c '%a %S' "$target")"
	mount_point=$(stat -c %m "$target")
	while read -r _ point _ options _; do
		[ "$point" != "$mount_point" ] || echo "mount $options"
	done </proc/self/mounts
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
