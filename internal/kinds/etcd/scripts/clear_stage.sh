# shellcheck shell=sh disable=SC2154
# Removes the stage, and an uploaded snapshot.
# uses: stop_stage
rm -rf "${data:?}/$etcd_stage_name" "${data:?}/$etcd_upload_name"
