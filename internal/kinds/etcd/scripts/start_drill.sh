# shellcheck shell=sh disable=SC2034,SC2154
# Restores the snapshot $upload with the etcdutl in $tools, as a cluster of one that knows no peer, and starts it on the
# stage. The caller gives the stage the drill's own directory, unit and ports.
# uses: watched run_stage
peer_url=https://$etcd_stage_peer_address
run_watched "$data/$etcd_stage_name" nice -n 19 "$tools/bin/etcdutl" snapshot restore "$upload" \
	--data-dir "$data/$etcd_stage_name" --name "$member_name" --initial-cluster "$member_name=$peer_url" \
	--initial-advertise-peer-urls "$peer_url" --initial-memory-map-size 0
rm -f "$upload"
# The member comes first for the processor, the disk and the memory. Whatever stops the member stops the drill.
stage_options="--nice=19 --property=OOMScoreAdjust=1000 --property=PartOf=$etcd_unit"
run_stage
