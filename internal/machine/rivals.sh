# shellcheck shell=sh disable=SC2154
# Prints each trace of an installation of $program that is not Airlift's. The arguments are its usual files.
for process in /proc/[0-9]*; do
	{ read -r name <"$process/comm"; } 2>/dev/null && [ "$name" = "$program" ] || continue
	case $(cat "$process/cgroup" 2>/dev/null) in '' | */airlift-*.service*) ;; *) echo "process ${process#/proc/}" ;; esac
done
[ -z "$unit" ] || [ "$(systemctl is-enabled "$unit" 2>/dev/null)" != enabled ] || echo "the enabled unit $unit"
for file; do
	[ ! -e "$file" ] || echo "$file"
done
