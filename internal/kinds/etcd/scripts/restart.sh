# shellcheck shell=sh disable=SC2154
# Restarts a member on its data.
systemctl restart "$etcd_unit"
