# shellcheck shell=sh disable=SC2154
# Prints up to $lines entries of the journal as JSON. The arguments are journalctl's, and choose the entries.
command -v journalctl >/dev/null || {
	echo "the host has no journalctl" >&2
	exit 1
}
journalctl "$@" --all --quiet --no-pager --output json --output-fields MESSAGE,PRIORITY | head -n "$lines" | head -c 4000000
