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

# value_in TABLE NAME sets value to the first word of the table's line for that name. It fails if there is none.
value_in() {
	case $1$newline in
	*"  $2$newline"*) ;;
	*) return 1 ;;
	esac
	value=$1$newline
	value=${value%%"  $2$newline"*}
	value=${value##*"$newline"}
}

# measure LINES prints each line of "KIND VALUE NAME" with its current value. All files are read by two commands, since
# starting one takes longer than its work.
measure() {
	lines=$1
	set --
	while read -r kind _ name; do
		[ "$kind" != file ] || [ ! -f "$name" ] || set -- "$@" "$name"
	done <<-END
		$lines
	END
	if [ $# != 0 ]; then
		attributes=$(stat -c '%a,%u,%g  %n' "$@" 2>/dev/null) || true
		digests=$(sha256sum "$@" 2>/dev/null) || true
	fi
	while read -r kind _ name; do
		[ -n "$name" ] || continue
		if [ "$kind" = file ] && value_in "${attributes-}" "$name" && first=$value && value_in "$digests" "$name"; then
			value=$first,$value
		else
			value=$(value_of "$kind" "$name" 2>/dev/null </dev/null) || true
			value=${value%% *}
		fi
		echo "$kind ${value:-absent} $name"
	done <<-END
		$lines
	END
}

# watches SCRIPT sets watched, if a line at its top promises that its state follows from the nftables rules and those
# paths. Rules of the legacy iptables can change without any such sign.
watches() {
	! read -r _ 2>/dev/null </proc/net/ip_tables_names || return 1
	while read -r sign word watched && [ "$sign" = '#' ]; do
		[ "$word" != watches: ] || return 0
	done <"$1"
	return 1
}

# take_stamp prints a digest that changes whenever anything in the receipt does, and then the lines that it does not cover.
# It reads no content: any edit moves a file's ctime, which no program can set.
take_stamp() {
	set -- "$state/receipt" /etc/passwd
	directories=/
	trees=
	rest=
	while read -r kind value name; do
		# systemd keeps this link for as long as one start of a unit lasts.
		invocation=/run/systemd/units/invocation:$name
		if [ "$kind" = running ] && [ -L "$invocation" ]; then
			set -- "$@" "$invocation"
		elif [ "$kind" = script ] && watches "$name"; then
			trees="$trees $watched"
		else
			case $kind:$name in
			file:*) set -- "$@" "$name" ;;
			directory:*' '*) rest="$rest$kind $value $name$newline" ;;
			directory:*) directories="$directories $name" ;;
			layer:*) set -- "$@" "$current/$name" && trees="$trees $current/$name/" ;;
			unit:*) set -- "$@" /run/systemd/system/"$name" /etc/systemd/system/"$name" /etc/systemd/system/*/"$name" ;;
			account:* | table:* | optional-table:*) ;;
			*) rest="$rest$kind $value $name$newline" ;;
			esac
		fi
	done <"$state/receipt"
	# shellcheck disable=SC2086
	{
		ls -AcilnR --full-time "$@" $trees
		stat -c '%a %u %g %d %i' $directories
		# To print text, it would load the host's extensions of iptables, and crash.
		"$nft" --json --stateless --terse list ruleset || date +%s%N
	} 2>&1 | sha256sum
	printf %s "$rest"
}

# add_to_report WORD LINES begins each line with the word.
add_to_report() {
	while read -r line; do
		report="$report$1 $line$newline"
	done <<-END
		$2
	END
}

# inspect STAMP leaves out what that stamp covers, if the host still has it. It sets stamp for the probe that follows.
inspect() {
	report=
	stamp=
	if [ -e "$state/owner" ]; then
		read -r mark <"$state/owner" || true
		add_to_report owner "$mark"
	fi
	if [ -e "$state/receipt" ]; then
		stamped=$(set +e && take_stamp 2>/dev/null) || true
		stamp=${stamped%% *}
		receipt=${stamped#*"$newline"}
		[ "$stamp" = "$1" ] || receipt=$(cat "$state/receipt" 2>/dev/null) || receipt=
		add_to_report stamp "$stamp"
		add_to_report was "$receipt"
		add_to_report is "$(measure "$receipt")"
	fi
	# Written at once, since each line would be a packet to acknowledge.
	echo "${report}end"
}
