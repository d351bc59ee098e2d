# shellcheck shell=sh
# Managed by Airlift, which undoes any edit.
# Installs from the bundle's repository alone. The host's sources, lists and cache are neither read nor written.
set -eu
export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
repository=/opt/airlift/current/openvpn
packages="openvpn easy-rsa nginx ufw python3"

is_installed() {
	[ "$(dpkg-query --show --showformat='${db:Status-Status}' "$1" 2>/dev/null)" = installed ]
}

# The packages' own services would start with their own configuration, nginx's on port 80 of every address.
mask_if_new() {
	is_installed "$1" || systemctl mask --quiet "$1.service"
}

# Airlift itself waits for dpkg's lock, since a long wait in here would hold up a revocation.
private_apt() {
	apt-get --quiet --yes -o DPkg::Lock::Timeout=3 -o Dpkg::Options::=--force-confold -o APT::Default-Release= \
		-o Dir::Etc::SourceList="$work/sources.list" -o Dir::Etc::SourceParts="$work/none" \
		-o Dir::Etc::Preferences="$work/none/preferences" -o Dir::Etc::PreferencesParts="$work/none" \
		-o Dir::State::Lists="$work/lists" -o Dir::Cache="$work/cache" "$@"
}

make_work() {
	work=$(mktemp -d /run/airlift-apt.XXXXXXXX)
	trap 'rm -rf "$work"' EXIT
	chmod 755 "$work"
	mkdir -p "$work/none" "$work/lists/partial" "$work/cache/archives/partial"
	: >"$work/sources.list"
}

read_repository() {
	make_work
	echo "deb [trusted=yes] file:$repository ./" >"$work/sources.list"
	private_apt update
}

apt_install() {
	private_apt install --no-install-recommends --no-remove "$@" >"$work/log" 2>&1
}

install_packages() {
	apt_install "$@" && return 0
	grep -q 'dpkg was interrupted' "$work/log" || return 1
	dpkg --force-confold --configure --pending || true
	apt_install --fix-broken "$@"
}

# fail VERB PACKAGES. apt's first error names the holder of a lock.
fail() {
	cat "$work/log" >&2
	cause=$(grep -m1 '^E: ' "$work/log" || true)
	case $cause in
	*" lock "*) echo "apt cannot $1 $2 now: $cause" >&2 ;;
	*) echo "apt cannot $1 $2 from the bundle without removing or downgrading anything: $cause" >&2 ;;
	esac
	exit 1
}

missing() {
	for package in $packages; do
		is_installed "$package" || echo "$package"
	done
}

# simulate reads the repository's index, and prints what apt would do. It changes nothing.
simulate() {
	make_work
	cat >"$work/Packages"
	# shellcheck disable=SC2046
	private_apt --simulate --with-source "$work/Packages" install --no-install-recommends $(missing) 2>&1 || true
}

install_missing() {
	mask_if_new openvpn
	mask_if_new nginx
	# shellcheck disable=SC2046
	set -- $(missing)
	[ $# -gt 0 ] || return 0
	read_repository
	install_packages "$@" || fail install "$*"
}

# A package that the host holds, or that its other software pins, must not keep the rest from their upgrade.
upgrade() {
	read_repository
	install_packages --only-upgrade "$@" && return 0
	held=
	for package; do
		install_packages --only-upgrade "$package" && continue
		held="$held $package"
		cp "$work/log" "$work/failure"
	done
	[ -n "$held" ] || return 0
	mv "$work/failure" "$work/log"
	fail upgrade "${held# }"
}

action=$1
shift
case $action in
apply) install_missing ;;
simulate) simulate ;;
upgrade) upgrade "$@" ;;
state)
	for package in $packages; do
		! is_installed "$package" || echo "$package"
	done
	;;
undo) ;; # other software may have come to need them, so the packages stay, and their services stay masked
esac
