# shellcheck shell=sh disable=SC2154
# Starts one of the first members of a new cluster.
# uses: permit
permit_and_start new
