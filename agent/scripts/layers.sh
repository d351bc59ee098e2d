# shellcheck shell=sh disable=SC2154
# Putting layers on the host.

# stage DIRECTORY DIGEST... prints the layers that the host lacks, and makes a
# directory to which only the SSH user can upload them.
stage() {
	inbox=$1
	shift
	rm -rf "$home/incoming"
	mkdir -p "$layers" "$current" "$home/incoming"
	mkdir -m 700 "$inbox"
	chown "${SUDO_UID:-0}" "$inbox"
	for digest; do
		layer_is_whole "$layers/$digest" || echo "$digest"
	done
}

# install_layer UPLOAD DIGEST UNPACKER takes gzip from the layer with the last digest, unless that is empty.
install_layer() {
	work=$(mktemp -d "$home/incoming/XXXXXXXX")
	# Moved out of the SSH user's reach before it is checked.
	mv "$1" "$work/layer.tar.gz"
	if ! echo "$2  $work/layer.tar.gz" | sha256sum --status -c; then
		rm -rf "$work"
		echo "the upload does not have the layer's digest" >&2
		exit 1
	fi
	mkdir "$work/new"
	PATH=${3:+$layers/$3/bin:}$PATH tar -xzmf "$work/layer.tar.gz" -C "$work/new" --no-same-owner
	[ ! -e "$layers/$2" ] || mv -T "$layers/$2" "$work/damaged"
	mv -T "$work/new" "$layers/$2"
	# SELinux lets systemd start only what is labelled as a program.
	[ ! -e /sys/fs/selinux/enforce ] || ! command -v restorecon >/dev/null || restorecon -RF "$layers/$2/"
	rm -rf "$work"
}

# switch_layers NAME=DIGEST...
switch_layers() {
	for pair; do
		link=$current/${pair%=*}
		[ -L "$link" ] || rm -rf "$link"
		ln -sfT "../layers/${pair#*=}" "$link.new"
		mv -T "$link.new" "$link"
	done
}

# keep_only_layers NAME=DIGEST...
keep_only_layers() {
	for link in "$current"/*; do
		case " $* " in
		*" ${link##*/}="*) ;;
		*) rm -rf "$link" ;;
		esac
	done
	for layer in "$layers"/*; do
		case " $* " in
		*"=${layer##*/} "*) ;;
		*) rm -rf "$layer" ;;
		esac
	done
	rm -rf "$home/incoming"
}
