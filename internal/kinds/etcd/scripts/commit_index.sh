# shellcheck shell=sh disable=SC2154
# Runs $program, the text of commit_index.py, on the member's data.
printf %s "$program" | "$etcd_python" - "$data"
