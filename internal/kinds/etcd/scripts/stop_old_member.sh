# shellcheck shell=sh disable=SC2154
# Stops a member of the cluster from before a restore, and keeps its data as $data/$aside.
# uses: set_aside
set_aside "$aside"
