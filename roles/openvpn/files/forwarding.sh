# shellcheck shell=sh disable=SC2154
# This follows sysctls.sh. It is for a server without ufw.sh, and takes over that script's record if there is one.
case $1 in
apply)
	[ -e "$before/remembered" ] || [ -e "$before/complete" ] || remember_sysctls
	sync "$before"/*
	touch "$before/remembered"
	;;
undo)
	[ ! -e "$before/remembered" ] || put_back_sysctls
	rm -f "$before/remembered"
	;;
esac
