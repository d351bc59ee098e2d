# shellcheck shell=sh
# Prints what a person who looks into a fault would first ask of the host. It shows no command line and no environment.
show() {
	printf '\n$ %s\n' "$*"
	timeout 10 "$@" 2>&1 || true
}
show date --utc
show uname -a
show cat /etc/os-release
show cat /proc/uptime /proc/loadavg
show nproc
show head -n 16 /proc/meminfo
show df --local --human-readable --print-type
show systemctl --version
show systemctl list-units --all --no-pager --plain 'airlift-*'
show systemctl list-units --failed --no-pager --plain
show ip -brief address
show ip route
show ls -l /opt/airlift/current/
