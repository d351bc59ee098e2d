# shellcheck shell=sh disable=SC2154
# Writes the keys and the users' access, and has the keeper enforce that in place of any earlier cut-off.
# uses: write_files
rm -rf "${openvpn_state_dir:?}/cut"
# The keeper is ready only once it enforces what it has read.
systemctl restart "$openvpn_keeper_unit"
