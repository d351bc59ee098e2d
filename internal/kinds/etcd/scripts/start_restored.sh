# shellcheck shell=sh disable=SC2154
# Starts the restored member in the place of the old one, with its client port closed.
rm -f "$etcd_open_file" "$etcd_identity_file" "$data"/snapshot*.db
mv "$data/$etcd_stage_name/member" "$data/member"
rm -rf "${data:?}/$etcd_stage_name"
systemctl start "$etcd_unit"
