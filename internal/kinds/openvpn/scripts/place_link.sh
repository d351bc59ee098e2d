# shellcheck shell=sh disable=SC2154
# Offers $profile to $user for $seconds, and prints the link's path. nginx ends the link by the time in its name.
# Only the shell itself ever sees that name, so $token is on no command line.
links=$openvpn_state_dir/links
link=$user/$(($(date +%s) + seconds))-$token.ovpn
install -d -m 2750 -o "$openvpn_keeper_account" -g "$openvpn_links_account" "$links/$user"
umask 027
printf %s "$profile" >"$links/$link"
echo "$link"
