# shellcheck shell=sh
# run_watched PATH COMMAND... runs a command that may take long. Each second it prints "working BYTES TICKS": the size
# of the path, and the command's processor time. The command is ended once nobody reads that.
run_watched() {
	watched=$1
	shift
	"$@" &
	worker=$!
	report_work &
	reporter=$!
	outcome=0
	wait "$worker" || outcome=$?
	kill "$reporter" 2>/dev/null || true
	wait "$reporter" 2>/dev/null || true
	return "$outcome"
}

report_work() {
	trap '' PIPE
	# The last sleep outlives this, and must hold neither the host's lock nor the connection.
	while sleep 1 9>&- >/dev/null 2>&1 && read -r status 2>/dev/null <"/proc/$worker/stat"; do
		# shellcheck disable=SC2086
		set -- $status
		size=$(du -sb "$watched" 2>/dev/null) || true
		echo "working ${size%%[!0-9]*} $((${14} + ${15}))" || kill "$worker"
	done
}
