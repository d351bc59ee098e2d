# shellcheck shell=sh disable=SC2154
# Reading the state of what a run manages.

value_of() {
	case $1 in
	file) [ -f "$2" ] && echo "$(stat -c %a,%u,%g "$2"),$(sha256sum <"$2")" ;;
	directory) stat -c %a,%u,%g "$2" ;;
	account) id -u "$2" ;;
	unit) systemctl is-enabled "$2" ;;
	running) systemctl is-active "$2" ;;
	table) rules=$("$nft" --stateless list table inet "$2") && echo "$rules" | sha256sum ;;
	script) shown=$(sh "$2" state) && echo "$shown" | sha256sum ;;
	layer) layer_is_whole "$current/$2" && basename "$(readlink "$current/$2")" ;;
	esac
}

# measure reads lines of "KIND VALUE NAME" and prints them with their current values.
measure() {
	while read -r kind _ name; do
		[ -n "$name" ] || continue
		value=$(value_of "$kind" "$name" 2>/dev/null </dev/null) || true
		value=${value%% *}
		echo "$kind ${value:-absent} $name"
	done
}

inspect() {
	[ ! -e "$state/owner" ] || echo "owner $(cat "$state/owner")"
	if receipt=$(cat "$state/receipt" 2>/dev/null); then
		# Written at once, since each line would be a packet to acknowledge.
		report=$(
			echo "$receipt" | while read -r line; do
				echo "was $line"
			done
			echo "$receipt" | measure | while read -r line; do
				echo "is $line"
			done
		)
		echo "$report"
	fi
	echo end
}
