#!/bin/sh
# A hosting command that hands out VMs from a shelf: DIR/free holds an empty file for each, named by its address.
# A real one would call a cloud's API at the same three places. It needs jq and flock.
# Usage: airlift serve ... --hosting-command 'shelf.sh DIR SSH-KEY-NAME'
set -eu
cd "$1"
key=$2
request=$(cat)
claim=claimed/$(echo "$request" | jq --raw-output .claimId)

fail() {
	jq --null-input --arg message "$1" --argjson retry "$2" '{error: {$message, $retry}}'
	exit
}

# Calls may overlap, also for one claim.
exec 9>lock
flock 9

case $(echo "$request" | jq --raw-output '"\(.protocolVersion) \(.action)"') in
"1 create")
	# A repeated call finds the VM that the first one took.
	mkdir -p "$claim"
	if [ -z "$(ls "$claim")" ]; then
		set -- free/*
		[ -e "$1" ] || fail "the shelf is empty" true
		mv "$1" "$claim"
	fi
	jq --null-input --arg address "$(ls "$claim")" --arg key "$key" '{privateIpv4: $address, ssh: {privateKeyId: $key}}'
	;;
"1 lookup")
	echo '{"state": "unknown"}'
	;;
"1 release")
	# Airlift may not have been able to clean the VM, so it does not go back on the shelf by itself.
	mkdir -p to-reinstall
	[ ! -d "$claim" ] || { find "$claim" -type f -exec mv {} to-reinstall \; && rmdir "$claim"; }
	echo '{}'
	;;
*) fail "this command knows only create, lookup and release, of protocol version 1" false ;;
esac
