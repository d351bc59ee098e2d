# shellcheck shell=sh disable=SC2154
# Restores the snapshot $upload with the etcdutl in $tools, as a cluster of one at $peer_url, with $token and with its
# revision raised by $bump, and starts it on the stage. The upload stays until the restore no longer needs it.
# uses: watched run_stage
run_watched "$data/$etcd_stage_name" "$tools/bin/etcdutl" snapshot restore "$upload" \
	--data-dir "$data/$etcd_stage_name" --name "$member_name" --initial-cluster "$member_name=$peer_url" \
	--initial-advertise-peer-urls "$peer_url" --initial-cluster-token "$token" \
	--bump-revision "$bump" --mark-compacted --initial-memory-map-size 0
run_stage
