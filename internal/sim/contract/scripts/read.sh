# shellcheck shell=sh
# Prints the file that the playbook writes, if it is there.
cat /etc/airlift-contract 2>/dev/null || true
