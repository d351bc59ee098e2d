# shellcheck shell=sh disable=SC2154
# The host's lock and its owner mark. Every script that changes the host starts with these.

# Opening a FIFO to write without blocking succeeds only while a process has it open.
is_held() {
	dd if=/dev/null of="$1" oflag=nonblock conv=nocreat,notrunc status=none 2>/dev/null
}

# Each contender publishes a FIFO that it holds open, and then looks for others, so
# two may both give way but never both go on. Children inherit the descriptor:
# the lock lasts until a run's last process ends, whatever became of the link.
take_lock() {
	(umask 077 && mkdir -p "$scratch/lock")
	fifo=$(mktemp -u "$scratch/XXXXXXXXXXXX")
	mine=$scratch/lock/${fifo##*/}
	mkfifo "$fifo"
	exec 9<>"$fifo"
	mv "$fifo" "$mine"
	for other in "$scratch"/lock/*; do
		[ "$other" != "$mine" ] || continue
		! is_held "$other" || refuse busy
		rm -f "$other"
	done
	is_held "$mine" || refuse busy
}

# fence INSTALLATION RESOURCE GENERATION EPOCH
fence() {
	take_lock
	[ -e "$state/owner" ] || return 0
	read -r format installation resource generation epoch <"$state/owner" || true
	[ "$format $installation $resource" = "1 $1 $2" ] && [ "$generation" -le "$3" ] && [ "$epoch" -le "$4" ] ||
		refuse owner "$(cat "$state/owner")"
}

# replace_file PATH puts standard input there, whole and durably.
replace_file() {
	cat >"$1.new"
	sync "$1.new"
	mv "$1.new" "$1"
	sync "${1%/*}"
}

# mark records fence's arguments as the owner mark.
mark() {
	[ "$(cat "$state/owner" 2>/dev/null)" != "1 $*" ] || return 0
	(umask 077 && mkdir -p "$state")
	echo "1 $*" | replace_file "$state/owner"
}

# claim keeps the mark's generation, which says for which spec the host was last converged.
claim() {
	generation=0
	fence "$@"
	mark "$1" "$2" "$generation" "$4"
}

# reclaim INSTALLATION RESOURCE. Generation 0 has the host compared with the spec again.
reclaim() {
	take_lock
	[ -e "$state/owner" ] || return 0
	case $(cat "$state/owner") in
	"1 $1 $2 "*) ;;
	"1 "*) refuse owner "$(cat "$state/owner")" ;;
	esac
	mark "$1" "$2" 0 0
}

# The receipt goes first, so that no crash leaves a raised mark beside the receipt of an older spec.
claim_for_run() {
	fence "$@"
	rm -f "$state/receipt"
	mark "$@"
}
