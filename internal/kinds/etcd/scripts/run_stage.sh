# shellcheck shell=sh disable=SC2154
# run_stage FLAG... starts an etcd named $member_name on the stage's directory, which only loopback can reach.
# Until its new membership applies, a copy of a member dials its peers under the real member's id. etcd makes those
# calls through the proxy of its environment, here its own peer port, which is no proxy. That needs nothing of the
# kernel. systemd's address filter blocks them too, where it is enforced. $stage_options are for systemd-run.
# Its certificate is $stage_pem, from the cluster's own CA: the site's may not be allowed to certify loopback.
run_stage() {
	certificate=$data/$etcd_stage_name/server.pem
	(umask 077 && printf %s "$stage_pem" >"$certificate")
	chown -R "$etcd_account:" "$data/$etcd_stage_name"
	chmod 700 "$data/$etcd_stage_name"
	# shellcheck disable=SC2086
	systemd-run --quiet --collect ${stage_options-} --unit="$etcd_stage_unit" --uid="$etcd_account" --property=RuntimeMaxSec=2d \
		--setenv=HTTPS_PROXY="http://$etcd_stage_peer_address" --setenv=NO_PROXY= --setenv=no_proxy= \
		--property=IPAddressDeny=any --property=IPAddressAllow=localhost \
		"$etcd_binary" --name "$member_name" --data-dir "$data/$etcd_stage_name" "$@" \
		--listen-client-urls "https://$etcd_stage_client_address" \
		--advertise-client-urls "https://$etcd_stage_client_address" \
		--cert-file "$certificate" --key-file "$certificate" \
		--client-cert-auth --trusted-ca-file "$etcd_config_dir/ca.pem" --quota-backend-bytes "$quota_bytes" \
		--listen-peer-urls "https://$etcd_stage_peer_address" \
		--peer-cert-file "$etcd_config_dir/peer.pem" --peer-key-file "$etcd_config_dir/peer.pem" \
		--peer-client-cert-auth --peer-trusted-ca-file "$etcd_config_dir/ca.pem"
}
