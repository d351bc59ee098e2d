# shellcheck shell=sh disable=SC2154
# Gives the member's data back to etcd's account, as is needed after root has run etcdutl or copied a file there.
chown -R "$etcd_account:" "$data/member"
