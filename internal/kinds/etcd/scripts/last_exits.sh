# shellcheck shell=sh disable=SC2154
# Prints the end of the unit's journal, without the lines that cannot tell why etcd has exited.
tab=$(printf '\t')
journalctl --unit "$etcd_unit" --lines 3000 --output cat --no-pager | while IFS= read -r line; do
	case $line in
	'{"level":"info"'* | '{"level":"warn"'* | "$tab"* | '') ;;
	go.etcd.io/bbolt*) echo go.etcd.io/bbolt ;;
	goroutine\ * | created\ by\ * | runtime.* | [a-z]*[a-zA-Z0-9]\(*\)) ;;
	*) printf '%.8000s\n' "$line" ;;
	esac
done | uniq | tail -n 60
