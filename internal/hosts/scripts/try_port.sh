# shellcheck shell=sh disable=SC2154,SC2016,SC2059
# Prints whether $port of another host's $address is open or closed. Over UDP it must answer $greeting, which is in
# printf's escapes. Only bash can open a socket, so without it this prints nothing.
command -v bash >/dev/null || exit 0
attempt='exec 3<>"/dev/$1/$2/$3" && { [ "$1" = tcp ] || { dd bs=1500 count=1 >&3 && dd bs=1500 count=1 <&3; }; }'
for _ in 1 2; do
	if printf "$greeting" | timeout 1.5 bash -c "$attempt" try "$protocol" "$address" "$port" >/dev/null 2>&1; then
		echo open
		exit 0
	fi
done
echo closed
