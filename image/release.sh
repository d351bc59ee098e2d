#!/bin/sh
# Fills a directory with all that has to cross the air gap: release.sh ARCHITECTURE PROGRAM BUNDLE DIRECTORY
# bin/airlift, which runs on this machine, tells the version.
set -eu
architecture=$1 program=$2 bundle=$3 out=$4
cd "$(dirname "$0")/.."
umask 022
export LC_ALL=C

work=$(mktemp -d dist/release.XXXXXXXX)
trap 'rm -rf "$work"' EXIT
root=$work/root
release=$work/release

# A Debian version sorts a tilde before the release, as Go does a hyphen.
version=$(bin/airlift version | cut -d' ' -f2 | sed 's/^devel$/0~devel/; s/^v//; s/-/~/; s/-/./g')

# licenses prints the licences of everything that is linked into the program.
licenses() {
	cat LICENSE
	{
		echo "Go $(go env GOROOT)"
		CGO_ENABLED=0 GOARCH=$architecture go list -deps \
			-f '{{with .Module}}{{if not .Main}}{{.Path}}@{{.Version}} {{.Dir}}{{end}}{{end}}' ./cmd/airlift
	} | sort -u | while read -r name dir; do
		find "$dir/" -maxdepth 1 -type f \
			\( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' -o -iname 'patents*' \) ! -name '*.go' |
			sort | while read -r file; do
			printf '\n==== %s: %s ====\n\n' "$name" "${file##*/}"
			cat "$file"
		done
	done
}

mkdir -p "$release" "$root/DEBIAN" "$root/etc/airlift" "$root/var/lib/airlift-bundle"
licenses >"$release/LICENSES.txt"
install -m 755 "$program" "$release"
install -m 644 "$bundle" dist/bundle.pub "$release"

install -D -m 755 "$program" "$root/usr/bin/airlift"
install -D -m 644 image/deb/airlift.service "$root/usr/lib/systemd/system/airlift.service"
install -D -m 644 image/deb/default "$root/etc/default/airlift"
install -D -m 644 "$release/LICENSES.txt" "$root/usr/share/doc/airlift/copyright"
install -m 644 docs/*.md docs/*.png "$root/usr/share/doc/airlift"
install -D -m 644 examples/prometheus/alerts.yml "$root/usr/share/airlift/prometheus/alerts.yml"
mkdir -p "$root/usr/share/bash-completion/completions"
bin/airlift completion bash >"$root/usr/share/bash-completion/completions/airlift"

install -m 755 image/deb/postinst image/deb/prerm image/deb/postrm "$root/DEBIAN"
echo /etc/default/airlift >"$root/DEBIAN/conffiles"
(cd "$root" && find usr -type f | sort | xargs md5sum >DEBIAN/md5sums)
size=$(du --summarize --apparent-size --block-size=1K "$root" | cut -f1)
sed "s/@VERSION@/$version/; s/@ARCHITECTURE@/$architecture/; s/@SIZE@/$size/" image/deb/control >"$root/DEBIAN/control"
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)} \
	dpkg-deb --root-owner-group -Zgzip -z6 --build "$root" "$release" >/dev/null

(cd "$release" && sha256sum -- * >../SHA256SUMS && mv ../SHA256SUMS .)
rm -rf "$out"
mv "$release" "$out"
echo "wrote $out:"
ls "$out"
