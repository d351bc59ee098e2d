# shellcheck shell=sh disable=SC2154
# Saves a snapshot of the member at $endpoint with the etcdctl in $tools, prints "sending BYTES", and then the
# snapshot. etcd is thus done with it at the speed of the disk, however slow the link is. Root logs in with $password,
# or if that is empty by the member's own certificate. $authorities are the CAs to trust.
# uses: watched
save() {
	unset HTTPS_PROXY https_proxy
	export ETCDCTL_ENDPOINTS="$endpoint" ETCDCTL_CACERT="$saving/ca.pem" ETCDCTL_DIAL_TIMEOUT=30s
	if [ -n "$password" ]; then
		export ETCDCTL_USER=root ETCDCTL_PASSWORD="$password"
	else
		export ETCDCTL_CERT="$etcd_config_dir/peer.pem" ETCDCTL_KEY="$etcd_config_dir/peer.pem"
	fi
	exec "$tools/bin/etcdctl" snapshot save "$saving/db" >/dev/null
}

rm -rf "$data"/saving.*
saving=$(mktemp -d "$data/saving.XXXXXXXX")
trap 'rm -rf "$saving"' EXIT
trap 'exit 143' HUP PIPE TERM
printf %s "$authorities" >"$saving/ca.pem"
run_watched "$saving" save
size=$(stat -c %s "$saving/db")
# Once the file is unlinked, its space comes back however this ends.
exec 3<"$saving/db"
rm -rf "$saving"
echo "sending $size"
cat <&3
