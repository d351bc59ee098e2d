#!/usr/bin/env bash
# A libvirtd of the lab's own, in network, mount and PID namespaces with no route out. It needs root.
# Its bridges, firewall rules and VMs touch neither the machine's network nor the machine's libvirt.
set -euo pipefail

state=/var/lib/airlift-vagrant

# A PID may have been reused since the file was written, but not with this command line.
sandbox_pid() {
	local pid
	pid=$(cat "$state/pid" 2>/dev/null) && grep -qsz '^airlift-vagrant-init$' "/proc/$pid/cmdline" && echo "$pid"
}

enter() {
	local pid
	if ! pid=$(sandbox_pid); then
		echo "The Vagrant lab is not running; start it with 'make vagrant'." >&2
		exit 1
	fi
	nsenter --net="/proc/$pid/ns/net" --mount="/proc/$pid/ns/mnt" --pid="/proc/$pid/ns/pid_for_children" --wd="$PWD" \
		env VAGRANT_DOTFILE_PATH="$state/machines" LIBVIRT_DEFAULT_URI=qemu:///system "$@"
}

start() {
	! sandbox_pid >/dev/null || return 0
	mkdir -p "$state"
	setsid unshare --net --mount --pid --fork --kill-child --mount-proc \
		"$0" airlift-vagrant-init </dev/null >"$state/libvirtd.log" 2>&1 &
	echo $! >"$state/pid"
	for _ in {1..120}; do
		# Until the sandbox has its own /run, virsh would find the machine's libvirtd.
		if (enter sh -c '[ -e /run/sandbox ] && timeout 30 virsh version') >/dev/null 2>&1; then
			return
		fi
		kill -0 $! 2>/dev/null || break
		sleep 0.5
	done
	echo "libvirtd did not start:" >&2
	tail "$state/libvirtd.log" >&2
	exit 1
}

# This is the sandbox's first process: all others end with it.
init() {
	ip link set lo up
	mount -t sysfs sysfs /sys
	mount -t tmpfs -o mode=755 tmpfs /run
	# Overlays keep what libvirt and this function write away from the machine's own directories.
	for dir in /etc /var/cache /var/log; do
		mkdir -p "$state/upper$dir" "$state/work$dir"
		mount -t overlay -o "lowerdir=$dir,upperdir=$state/upper$dir,workdir=$state/work$dir" overlay "$dir"
	done
	for dir in /etc/libvirt /var/lib/libvirt; do
		mkdir -p "$dir" "$state/own$dir"
		mount --bind "$state/own$dir" "$dir"
	done
	getent group libvirt-qemu >/dev/null || groupadd --system libvirt-qemu
	getent passwd libvirt-qemu >/dev/null || useradd --system --gid libvirt-qemu libvirt-qemu
	cat >/etc/libvirt/qemu.conf <<END
group = "$(stat --format=+%g /dev/kvm 2>/dev/null || echo libvirt-qemu)"
cgroup_controllers = []
security_driver = "none"
stdio_handler = "file"
END
	printf 'auth_unix_ro = "none"\nauth_unix_rw = "none"\nunix_sock_rw_perms = "0700"\n' >/etc/libvirt/libvirtd.conf
	touch /run/sandbox
	# Not exec: the shell reaps the VMs' processes, which libvirtd orphans.
	libvirtd &
	wait $!
}

stop() {
	local pid first
	if pid=$(sandbox_pid); then
		first=$(pgrep --parent "$pid")
		kill -KILL "$first"
		timeout 60 tail --pid="$pid" --sleep-interval=0.2 -f /dev/null
	fi
	rm -rf --one-file-system "$state"
}

case ${1-} in
start) start ;;
exec)
	shift
	enter "$@"
	;;
stop) stop ;;
airlift-vagrant-init) init ;;
*)
	echo "usage: $0 start | exec COMMAND... | stop" >&2
	exit 2
	;;
esac
