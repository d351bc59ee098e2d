# shellcheck shell=sh disable=SC2154
# Prints each trace of an installation of $program that is not Airlift's.
# $unit is its usual unit, if any. The arguments are patterns for its usual files.
for process in /proc/[0-9]*; do
	{ read -r name <"$process/comm"; } 2>/dev/null || continue
	[ "$name" = "$program" ] || continue
	case $(cat "$process/cgroup" 2>/dev/null) in
	'' | */airlift-*.service*) ;;
	*) echo "process ${process#/proc/}" ;;
	esac
done
if [ -n "$unit" ] && [ "$(systemctl is-enabled "$unit" 2>/dev/null)" = enabled ]; then
	echo "the enabled unit $unit"
fi
for pattern; do
	for file in $pattern; do
		[ ! -e "$file" ] || echo "$file"
	done
done
