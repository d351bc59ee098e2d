# shellcheck shell=sh disable=SC2154
# What the preflight judges. It runs as the SSH user and changes nothing, and it
# must get through on a host that lacks its tools, in order to name them.

nearest_directory() {
	path=$1
	while [ ! -d "$path/" ]; do path=${path%/*}; done
	echo "${path:-/}"
}

platform() {
	echo "machine $(uname -m)"
	# shellcheck source=/dev/null
	echo "release $(. /etc/os-release && echo "${ID:-linux}-${VERSION_ID:-unknown}")"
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
	for program in systemctl systemd-sysusers tar gzip basename cat chown comm date dd env id ln \
		mkdir mkfifo mktemp mv readlink rm rmdir sha256sum sort stat sync timeout touch uname; do
		command -v "$program" >/dev/null || echo "lacks $program"
	done
	[ -d /run/systemd/system ] || echo "nosystemd"
	if [ "$(id -u)" != 0 ]; then
		answer=$(sudo -n sh -c : 2>&1) || echo "nosudo $answer"
	fi

	target=$(nearest_directory "$home")
	echo "space $(stat -f -c '%a %S' "$target")"
	mount_point=$(stat -c %m "$target")
	while read -r _ point _ options _; do
		[ "$point" != "$mount_point" ] || echo "mount $options"
	done </proc/self/mounts
	for layer in "$layers"/*; do echo "layer ${layer##*/}"; done

	# The shell reads a byte at a time, which /proc serves slowly, so cat goes in between.
	cat /proc/net/fib_trie /dev/null | while read -r first second third; do
		[ "$first" != '|--' ] || address=$second
		[ "$first $second $third" != '/32 host LOCAL' ] || echo "address $address"
	done
	cat /proc/net/tcp /proc/net/tcp6 | while read -r _ address _ status _; do
		[ "$status" != 0A ] || echo "listens ${address#*:}"
	done
	cat /proc/net/udp /proc/net/udp6 | while read -r _ address _; do echo "bound ${address#*:}"; done
	for unit; do echo "pid $unit $(systemctl show --value -p MainPID "$unit")"; done
	return 0
} 2>/dev/null
