# shellcheck shell=sh
# One run of easy-rsa, in a mount namespace of its own. Its tmpfs is seen by no other
# process, and goes with the namespace's last one however that ends.
# Standard input is a tar of the PKI and of a list of commands. Standard output is a tar of the results.
set -eu
umask 077
work=/run/airlift-agent/easy-rsa
mkdir -p "$work"
mount -t tmpfs -o mode=700 easy-rsa "$work"
cd "$work"
tar -xm
mkdir -p pki/reqs pki/issued pki/certs_by_serial pki/revoked/certs_by_serial pki/revoked/private_by_serial pki/revoked/reqs_by_serial
cp -r /usr/share/easy-rsa/openssl-easyrsa.cnf /usr/share/easy-rsa/x509-types pki

# Debian 12's easy-rsa cannot backdate, which clients and hosts without NTP need.
cat >openssl <<'END'
#!/bin/sh
case " $* " in
" ca "*" -gencrl "* | " ca -gencrl "*) exec openssl "$@" -crl_lastupdate "$VALID_FROM" ;;
" ca "*" -in "*) exec openssl "$@" -startdate "$VALID_FROM" ;;
esac
exec openssl "$@"
END
chmod +x openssl
VALID_FROM=$(cat valid-from)
export VALID_FROM EASYRSA_PKI="$work/pki" EASYRSA_OPENSSL="$work/openssl" EASYRSA_BATCH=1 TMPDIR="$work" HOME="$work"

while read -r command; do
	# shellcheck disable=SC2086
	/usr/share/easy-rsa/easyrsa $command </dev/null >log 2>&1 || {
		echo "easyrsa $command: $(tail -n 12 log | tr -s '\n ' ' ')" >&2
		exit 1
	}
done <commands
cd pki
touch crl.pem
tar -c index.txt crl.pem issued
