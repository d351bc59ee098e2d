# shellcheck shell=sh
# Managed by Airlift, which undoes any edit.
# Installs from the bundle's repository alone. The host's sources, lists and cache are neither read nor written.
set -eu
export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
repository=/opt/airlift/current/openvpn
installed_from=/var/lib/airlift-openvpn/before/installed-from
packages="openvpn easy-rsa nginx ufw python3"

is_installed() {
	[ "$(dpkg-query --show --showformat='${db:Status-Status}' "$1" 2>/dev/null)" = installed ]
}

is_new_bundle() {
	[ "$(cat "$installed_from" 2>/dev/null)" != "$(readlink "$repository")" ]
}

# The packages' own services would start with their own configuration, nginx's on port 80 of every address.
mask_if_new() {
	is_installed "$1" || systemctl mask --quiet "$1.service"
}

private_apt() {
	apt-get --quiet --yes -o DPkg::Lock::Timeout=600 -o Dpkg::Options::=--force-confold \
		-o Dir::Etc::SourceList="$work/sources.list" -o Dir::Etc::SourceParts="$work/none" \
		-o Dir::Etc::Preferences="$work/none/preferences" -o Dir::Etc::PreferencesParts="$work/none" \
		-o Dir::State::Lists="$work/lists" -o Dir::Cache="$work/cache" "$@"
}

install_packages() {
	private_apt install --no-install-recommends --no-remove "$@" >"$work/log" 2>&1
}

apply() {
	mask_if_new openvpn
	mask_if_new nginx
	set --
	for package in $packages; do
		# One that is masked is ours to upgrade. Others that the host has stay as they are.
		if ! is_installed "$package" || { is_new_bundle && [ -L "/etc/systemd/system/$package.service" ]; }; then
			set -- "$@" "$package"
		fi
	done
	[ $# -gt 0 ] || return 0

	work=$(mktemp -d /run/airlift-apt.XXXXXXXX)
	trap 'rm -rf "$work"' EXIT
	chmod 755 "$work"
	mkdir -p "$work/none" "$work/lists/partial" "$work/cache/archives/partial"
	echo "deb [trusted=yes] file:$repository ./" >"$work/sources.list"
	private_apt update
	install_packages "$@" && return 0
	if grep -q 'dpkg was interrupted' "$work/log"; then
		dpkg --force-confold --configure --pending || true
		install_packages --fix-broken "$@" && return 0
	fi
	cat "$work/log" >&2
	echo "apt cannot install $* from the bundle without removing or downgrading anything:" \
		"$(grep -m1 '^E: ' "$work/log")" >&2
	exit 1
}

case $1 in
apply)
	apply
	readlink "$repository" >"$installed_from"
	;;
state)
	for package in $packages; do
		! is_installed "$package" || echo "$package"
	done
	;;
undo) ;; # other software may have come to need them, so the packages stay, and their services stay masked
esac
