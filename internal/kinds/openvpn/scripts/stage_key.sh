# shellcheck shell=sh disable=SC2154
# Joins $certificate and the key of request_key.sh in a file that publish.sh puts in place, and prints its digest.
# uses: tools
use_own_openssl
umask 077
cd "$openvpn_keys_dir" || exit
key=$(openssl ec -in .request/pki/private/server.key 2>/dev/null)
printf '%s%s\n' "$certificate" "$key" | replace_file "$openvpn_keys_dir/.server.pem"
rm -rf .request
sha256sum <.server.pem
