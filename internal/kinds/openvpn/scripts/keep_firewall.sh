# shellcheck shell=sh disable=SC2154
# Cancels the timer that would switch the new firewall off again.
# Unless it is quiet, systemctl asks about the timer once it has gone, and systemd logs an error.
systemctl stop --quiet "$openvpn_rollback_timer"
