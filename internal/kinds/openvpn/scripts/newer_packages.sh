# shellcheck shell=sh disable=SC2154
# Prints the installed packages on which the services run, and of which the bundle has a newer version.
# Each argument is "RELEASE ARCHITECTURE PACKAGE VERSION".
# shellcheck source=/dev/null
platform="$(. /etc/os-release && echo "$ID-${VERSION_ID:-}") $(dpkg --print-architecture)"
programs="/usr/sbin/openvpn /usr/sbin/nginx /usr/bin/openssl $(readlink -f /usr/bin/python3)"
# dpkg knows a file under /lib or under /usr/lib, whichever the package has.
# shellcheck disable=SC2086
files=$(ldd $programs 2>/dev/null | sed -n 's|.* => /\(usr/\)\{0,1\}\([^ ]*\) .*|/\2 /usr/\2|p')
# shellcheck disable=SC2086
owners=$(dpkg-query --search $programs $files 2>/dev/null | sed -n 's|^\([^: ]*\)[^ ]* /.*|\1|p')
# shellcheck disable=SC2086
installed=$(dpkg-query --show --showformat='${Package} ${Version}\n' $owners easy-rsa ufw 2>/dev/null | sort -u)
echo "$installed" | while read -r package version; do
	for offer; do
		case $offer in
		"$platform $package "*) ! dpkg --compare-versions "${offer##* }" gt "$version" || echo "$package" ;;
		esac
	done
done
