# shellcheck shell=sh disable=SC2154
# One playbook run, from its variables to its receipt.

run=$scratch/run

# The variables hold keys, so they live in memory and only as long as the run.
begin_run() {
	trap 'rm -rf "$run"' EXIT
	trap 'exit 143' HUP INT PIPE TERM
	rm -rf "$run"
	mkdir -m 700 "$run"
	: >"$run/managed"
	: >"$run/ansible.cfg"
	(umask 077 && printf %s "$1" >"$run/vars.json")
}

# play SECONDS NAME=VALUE... COMMAND...
play() {
	seconds=$1
	shift
	timeout --kill-after=10 "$seconds" env -i PATH="$PATH" LC_ALL=C.UTF-8 HOME="$run" TMPDIR="$run" \
		ANSIBLE_CONFIG="$run/ansible.cfg" AIRLIFT_LEDGER="$state/ledger" AIRLIFT_MANAGED="$run/managed" "$@"
}

# write_receipt INPUTS NAME=DIGEST... lists the layers without hashing them again.
write_receipt() {
	{
		echo "format 1"
		echo "inputs $1"
		shift
		for pair; do
			echo "layer ${pair#*=} ${pair%=*}"
		done
		# The rest of the runtime is checked before each run, not at each inspection.
		managed=$(printf 'file - %s\n' "$current/ansible/bin/python3" "$current/playbooks/relay.py" |
			sort -u - "$run/managed")
		measure "$managed"
	} >"$run/receipt"
	replace_file "$state/receipt" <"$run/receipt"
}
