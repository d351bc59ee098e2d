# shellcheck shell=sh disable=SC2154
# Lets the member start at boot again.
systemctl enable --quiet "$etcd_unit"
