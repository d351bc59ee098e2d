# shellcheck shell=sh disable=SC2154
# Prints what the etcdutl in $tools says of the snapshot $upload: a line of JSON, or its error.
# uses: watched
run_watched "$upload" "$tools/bin/etcdutl" snapshot status --write-out json "$upload" 2>&1 || true
