# shellcheck shell=sh disable=SC2154
# Reboots the host. etcd stops first, so that it does not lose its network while it is still a member in service.
# uses: stop
stop_etcd
systemctl --no-block reboot
