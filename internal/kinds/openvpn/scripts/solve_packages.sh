# shellcheck shell=sh disable=SC2154
# Prints what apt would do to install the server from a repository with the given $index. $program is packages.sh.
printf %s "$index" | sh -c "$program" packages.sh simulate
