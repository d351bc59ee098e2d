# shellcheck shell=sh disable=SC2154
# Prints the process id of the etcd on the stage, or 0.
systemctl show --value -p MainPID "$etcd_stage_unit"
