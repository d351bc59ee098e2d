# shellcheck shell=sh disable=SC2154
# Stops the etcd on the stage, if it runs. Asked about a transient unit that has gone, systemd logs an error.
if [ -e "/run/systemd/transient/$etcd_stage_unit" ] && systemctl is-active --quiet "$etcd_stage_unit"; then
	systemctl stop --quiet "$etcd_stage_unit"
fi
