# shellcheck shell=sh disable=SC2154
# Removes all of a drill: its stage, and the snapshot $upload.
# uses: clear_stage
rm -f "$upload"
