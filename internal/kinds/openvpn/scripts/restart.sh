# shellcheck shell=sh disable=SC2154
# Starts or restarts $unit. The arguments are units to stop first.
[ $# = 0 ] || systemctl stop "$@"
systemctl restart "$unit"
