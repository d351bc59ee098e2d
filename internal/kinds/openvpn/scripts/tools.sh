# shellcheck shell=sh disable=SC2154,SC2034
# Finds the programs of a portable installation, whose host need not even have grep or sed.
easy_rsa=/usr/share/easy-rsa
if [ -L "$openvpn_portable_dir" ]; then
	PATH=$PATH:$openvpn_portable_dir/bin
	easy_rsa=$openvpn_portable_dir/share/easy-rsa
fi

# use_own_openssl keeps the host's OpenSSL, and its settings, out of what follows.
use_own_openssl() {
	[ ! -L "$openvpn_portable_dir" ] || export PATH="$openvpn_portable_dir/bin:$PATH" OPENSSL_CONF=/dev/null
}
