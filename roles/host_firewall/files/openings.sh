# shellcheck shell=sh
# Managed by Airlift, which undoes any edit.
# Lets the service through a firewall that the host has of its own, ufw or nftables. It only adds
# rules, marked with a comment, after the host's own: whatever those deny explicitly stays denied.
set -euf
nft=/opt/airlift/current/nftables/bin/nft
wanted=${0%.sh}
tag='comment "managed-by-airlift"'
ufw_tag=comment=6d616e616765642d62792d6169726c696674

# Prints FAMILY TABLE CHAIN HOOK POLICY. The chains of iptables and firewalld are theirs alone to edit.
host_chains() {
	"$nft" list chains | while read -r first second third hook rest; do
		case "$first $second $hook" in
		table*) table="$second $third" ;;
		chain*) chain=$second ;;
		"type filter input" | "type filter forward")
			case "$table $chain" in
			*" airlift_"* | *" firewalld "* | ip\ *" INPUT" | ip\ *" FORWARD") ;;
			inet\ * | ip\ *) echo "$table $chain $hook ${rest##* }" ;;
			esac
			;;
		esac
	done
}

nft_matches() {
	while read -r kind source port; do
		case "$1 $kind" in
		"input tcp" | "input udp") echo "ip saddr $source $kind dport $port" ;;
		"input interface") echo "iifname $source" ;;
		"forward interface") printf '%s\n' "iifname $source" "oifname $source" ;;
		esac
	done <"$wanted"
}

# Each function below gets a line of host_chains.
nft_deletions() {
	"$nft" --handle list chain "$1" "$2" "$3" | while read -r rule; do
		case $rule in
		*"$tag # handle "*) echo "delete rule $1 $2 $3 handle ${rule##* }" ;;
		esac
	done
}

# Sets reach to "all" if the rule refuses every packet, "some" if it refuses by protocol or rate
# alone, "none" if it decides nothing, and otherwise "named".
judge() {
	reach=all words=${1%%"# handle "*}
	while case $words in *\"*\"*) ;; *) false ;; esac do
		words="${words%%\"*} text ${words#*\"*\"}"
	done
	# shellcheck disable=SC2086 # split into words on purpose
	set -- $words
	while [ $# -gt 0 ]; do
		case "$* " in
		drop\ * | reject\ *) return ;;
		counter\ * | log\ *) shift ;;
		prefix\ * | level\ * | group\ * | flags\ * | comment\ *) shift 2 ;;
		"limit rate "[0-9]* | "burst "* | "meta pkttype host "*) reach=some && shift 3 ;;
		"meta l4proto "[0-9]* | "ip protocol "[0-9]*) reach=some && shift 3 ;;
		*) reach=named && return ;;
		esac
	done
	reach=none
}

# Prints where a rule must go to come just before the chain's refusal of all the rest, if it has one.
nft_place() {
	"$nft" --stateless --numeric-protocol --handle list chain "$1" "$2" "$3" | {
		place=
		while read -r rule; do
			case $rule in
			*"$tag # handle "*) continue ;;
			*"# handle "*) judge "$rule" ;;
			*) continue ;;
			esac
			case $reach in
			named) place= ;;
			some | all) place=${place:-"insert rule $1 $2 $3 handle ${rule##* }"} ;;
			esac
			[ "$reach" != all ] || break
		done
		[ -n "$place" ] || [ "$5" != "drop;" ] || place="add rule $1 $2 $3"
		echo "$place"
	}
}

nft_changes() {
	nft_deletions "$@"
	place=$(nft_place "$@")
	[ -z "$place" ] || nft_matches "$4" | while read -r match; do
		echo "$place $match accept $tag"
	done
}

nft_state() {
	[ -n "$(nft_place "$@")" ] || return 0
	echo "$*"
	"$nft" --stateless list chain "$1" "$2" "$3" | while read -r rule; do
		case $rule in
		*"$tag") echo "$rule" ;;
		esac
	done
}

# Prints the chain if it lacks openings that it needs, or has too many.
nft_damaged() {
	state=$(nft_state "$@")
	[ -z "$state" ] || [ "$(echo "$state" | wc -l)" -eq $(($(nft_matches "$4" | wc -l) + 1)) ] || echo "$*"
}

each_chain() {
	host_chains | while read -r family table chain hook policy; do
		"$1" "$family" "$table" "$chain" "$hook" "$policy"
	done
}

load() { [ -z "$1" ] || echo "$1" | "$nft" --file /dev/stdin; }

has_line() {
	case "
$1
" in
	*"
$2
"*) ;;
	*) return 1 ;;
	esac
}

ufw_is_ours_to_open() {
	has_line "$(cat "$wanted")" ufw &&
		has_line "$(cat /etc/ufw/ufw.conf 2>/dev/null)" ENABLED=yes &&
		command -v ufw >/dev/null
}

# ufw_rules [TAG] prints rules in the form of the wanted ones.
ufw_rules() {
	[ ! -e /etc/ufw/user.rules ] || while read -r _ record _ _ protocol port target _ source direction comment; do
		[ "$record $target $direction" = "tuple 0.0.0.0/0 in" ] && [ "$comment" = "${1:-$comment}" ] || continue
		case $source in
		*/*) ;;
		*) source=$source/32 ;;
		esac
		echo "$protocol $source $port"
	done </etc/ufw/user.rules
}

ufw_delete_all_but() {
	for_ufw=$(ufw_rules "$ufw_tag")
	[ -z "$for_ufw" ] || ! command -v ufw >/dev/null || echo "$for_ufw" | while read -r protocol source port; do
		has_line "$1" "$protocol $source $port" || ufw delete allow proto "$protocol" from "$source" to any port "$port"
	done
}

# ufw would replace a rule of the host's that matches the same, so that one is left to decide.
ufw_apply() {
	ufw_delete_all_but "$(cat "$wanted")"
	while read -r protocol source port; do
		case $protocol in
		tcp | udp) ;;
		*) continue ;;
		esac
		has_line "$(ufw_rules)" "$protocol $source $port" ||
			ufw allow proto "$protocol" from "$source" to any port "$port" comment managed-by-airlift </dev/null
	done <"$wanted"
}

case $1 in
boot | restore) load "$(each_chain nft_changes)" ;;
intact) [ -z "$(each_chain nft_damaged)" ] ;;
apply)
	load "$(each_chain nft_changes)"
	! ufw_is_ours_to_open || ufw_apply
	;;
state)
	each_chain nft_state
	! ufw_is_ours_to_open || { echo ufw && ufw_rules "$ufw_tag"; }
	;;
undo)
	load "$(each_chain nft_deletions)"
	ufw_delete_all_but "" >/dev/null
	;;
esac
