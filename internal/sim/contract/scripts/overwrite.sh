# shellcheck shell=sh disable=SC2154
# Changes that file behind the playbook's back.
printf %s "$text" >/etc/airlift-contract
