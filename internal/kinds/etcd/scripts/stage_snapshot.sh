# shellcheck shell=sh disable=SC2154
# Restores the uploaded snapshot as a cluster of one at $peer_url, with $token and with its revision raised by $bump,
# and starts it on the stage.
# uses: run_stage
trap 'rm -f "$data/$etcd_upload_name"' EXIT
"$etcd_etcdutl" snapshot restore "$data/$etcd_upload_name" --data-dir "$data/$etcd_stage_name" \
	--name "$member_name" --initial-cluster "$member_name=$peer_url" --initial-advertise-peer-urls "$peer_url" \
	--initial-cluster-token "$token" --bump-revision "$bump" --mark-compacted --initial-memory-map-size 0
run_stage
