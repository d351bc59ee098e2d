# shellcheck shell=sh disable=SC2154
# Removes the snapshots that were uploaded for a restore.
rm -f "$data"/snapshot*.db
