# shellcheck shell=sh disable=SC2154
# Returns once the keeper enforces what is on the disk. One that is older, or that hangs, is restarted.
reload_keeper() {
	systemctl reload-or-restart "$openvpn_keeper_unit" || systemctl restart "$openvpn_keeper_unit"
}
