# shellcheck shell=sh
# Writes files. There are four arguments for each: its path, its mode in octal, its group and its content.
# A file has its mode before it appears, since OpenVPN may read the CRL at any moment.
while [ $# -gt 0 ]; do
	(
		umask "$(printf %03o $((0666 & ~0$2)))"
		rm -f "$1.new"
		printf %s "$4" | replace_file "$1"
	)
	chgrp "$3" "$1"
	shift 4
done
