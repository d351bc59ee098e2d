# shellcheck shell=sh disable=SC2154
# Prints the last lines of the journal of $unit.
journalctl --unit "$unit" --lines 20 --output cat --no-pager
