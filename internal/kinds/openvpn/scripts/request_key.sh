# shellcheck shell=sh disable=SC2154
# Has easy-rsa make a key for the server, which never leaves the host, and prints the request for its certificate.
# uses: tools
use_own_openssl
umask 077
work=$openvpn_keys_dir/.request
rm -rf "$work"
mkdir "$work"
cd "$work" || exit
export EASYRSA_PKI="$work/pki" EASYRSA_BATCH=1 EASYRSA_ALGO=ec EASYRSA_CURVE=prime256v1 HOME="$work"
for command in init-pki "gen-req server nopass"; do
	# shellcheck disable=SC2086
	sh "$easy_rsa/easyrsa" $command </dev/null >log 2>&1 || {
		echo "easyrsa $command: $(tail -n 12 log | tr -s '\n ' ' ')" >&2
		exit 1
	}
done
cat pki/reqs/server.req
