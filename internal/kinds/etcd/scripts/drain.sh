# shellcheck shell=sh disable=SC2154
# Stops the member, and keeps it down through a boot.
# uses: stop
stop_etcd
systemctl disable --quiet "$etcd_unit"
