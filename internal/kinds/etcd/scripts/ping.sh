# shellcheck shell=sh
# Shows that the host still takes commands.
true
