# shellcheck shell=sh disable=SC2154
# Prints what etcdutl says of the uploaded snapshot: a line of JSON, or its error.
"$etcd_etcdutl" snapshot status --write-out json "$data/$etcd_upload_name" 2>&1 | tail -n 1
