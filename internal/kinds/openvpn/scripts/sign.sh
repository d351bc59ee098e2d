# shellcheck shell=sh disable=SC2154
# Runs $program, the text of easyrsa.sh, on $archive, a tar in base64.
# printf is the shell's own, so the CA's key is on no command line.
printf %s "$archive" | base64 -d | timeout -s KILL 170 unshare --mount sh -c "$program"
