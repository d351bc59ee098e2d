# shellcheck shell=sh disable=SC2154
# Stops a member of the cluster from before a restore, and keeps its data as $data/$aside. The arguments name the data
# of earlier restores that is no longer kept.
# uses: set_aside
set_aside "$aside"
for name; do
	rm -rf "${data:?}/${name:?}"
done
