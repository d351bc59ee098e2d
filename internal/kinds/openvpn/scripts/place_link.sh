# shellcheck shell=sh disable=SC2154
# Offers $content to $user for $seconds, and prints the link's path. nginx ends the link by the time in its name.
# Only the shell itself ever sees that name, so $token is on no command line.
# An nginx with an older configuration gets $plain in its place. If that is empty, there is no link.
# uses: tools
if ! grep -qs proxy_pass "$openvpn_config_dir/nginx.conf" ||
	! sha256sum --status -c "/run/$openvpn_links_unit/started-with" 2>/dev/null; then
	content=$plain
fi
[ -n "$content" ] || exit 0
links=$openvpn_state_dir/links
link=$user/$(($(date +%s) + seconds))-$token.ovpn
install -d -m 2750 -o "$openvpn_keeper_account" -g "$openvpn_links_account" "$links/$user"
umask 027
printf %s "$content" >"$links/$link"
echo "$link"
