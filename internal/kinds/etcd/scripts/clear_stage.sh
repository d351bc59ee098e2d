# shellcheck shell=sh disable=SC2154
# Removes the stage.
# uses: stop_stage
rm -rf "${data:?}/$etcd_stage_name"
