# shellcheck shell=sh disable=SC2154
# Starts a copy of the member's data on the stage, as a cluster of one. The member is stopped while it is copied.
# uses: clear_stage run_stage stop watched
mkdir "$data/$etcd_stage_name"
trap 'systemctl start --no-block "$etcd_unit"' EXIT
stop_etcd
run_watched "$data/$etcd_stage_name" cp -a "$data/member" "$data/$etcd_stage_name"
run_stage --force-new-cluster
