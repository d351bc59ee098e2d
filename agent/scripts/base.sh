# shellcheck shell=sh disable=SC2034
# The start of every script. Scripts use only the shell, coreutils, tar, gzip
# and systemd's commands: a host need have nothing else, not even grep.
set -eu
umask 022
export LC_ALL=C PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
cd /

home=/opt/airlift
layers=$home/layers
current=$home/current
state=/var/lib/airlift-agent
scratch=/run/airlift-agent
nft=$current/nftables/bin/nft
newline='
'

# Ends the script with a reason that the agent acts on.
refuse() {
	echo "airlift-refused: $*" >&2
	exit 75
}

layer_is_whole() (
	cd "$1" 2>/dev/null && sha256sum --status -c .sha256sums 2>/dev/null || exit 1
	for program in bin/* libexec/*; do
		[ ! -e "$program" ] || [ -x "$program" ] || exit 1
	done
)
