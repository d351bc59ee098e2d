# shellcheck shell=sh disable=SC2154
# Restarts a process that would not act on a request to end. Its log is safe all the same.
systemctl kill --signal=KILL "$etcd_unit" || true
systemctl restart "$etcd_unit"
