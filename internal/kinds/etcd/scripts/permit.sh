# shellcheck shell=sh disable=SC2154
# permit_and_start STATE gives the unit its one-time permission to start on an empty directory, and starts it.
# STATE is new or existing. $token and $initial_cluster are as etcd takes them.
permit_and_start() {
	printf '%s\n' \
		"ETCD_INITIAL_CLUSTER_STATE=$1" \
		"ETCD_INITIAL_CLUSTER_TOKEN=$token" \
		"ETCD_INITIAL_CLUSTER=$initial_cluster" >"$etcd_bootstrap_file.new"
	mv "$etcd_bootstrap_file.new" "$etcd_bootstrap_file"
	systemctl start "$etcd_unit"
}
