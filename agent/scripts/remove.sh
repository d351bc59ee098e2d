# shellcheck shell=sh disable=SC2154
# Taking away what runs have put on the host. The ledger lists all of it: a task
# writes its line there before it acts, so a run that was killed is covered too.

# each KIND COMMAND... runs the command for each name of that kind in $unwanted.
each() {
	wanted_kind=$1
	shift
	while read -r kind _ name; do
		[ "$kind" != "$wanted_kind" ] || "$@" "$name" </dev/null
	done <<-END
		$unwanted
	END
}

remove_unit() {
	[ "$(systemctl show --value -p ActiveState "$1")" = inactive ] || systemctl stop "$1"
	rm -f /etc/systemd/system/*.wants/"$1"
	systemctl reset-failed "$1" 2>/dev/null || true
}

undo_script() {
	[ ! -e "$1" ] || sh "$1" undo
}

remove_table() {
	if "$nft" list table inet "$1" >/dev/null 2>&1; then "$nft" delete table inet "$1"; fi
}

# The directory may be a link to another disk, or have one mounted in it, which is emptied and stays.
remove_directory() {
	rm -rf "${1:?}"/* "$1"/.[!.]* "$1"/..?* "$1" 2>&1 | while read -r complaint; do
		case $complaint in *"resource busy") ;; *) echo "$complaint" >&2 && exit 1 ;; esac
	done
}

# A host without userdel keeps the account, which cannot log in and owns nothing.
remove_account() {
	if id "$1" >/dev/null 2>&1 && command -v userdel >/dev/null; then userdel "$1"; fi
}

# remove_unwanted DIRECTORY_COMMAND stops services before their firewall rules go.
remove_unwanted() {
	[ -n "$unwanted" ] || return 0
	each unit remove_unit
	each script undo_script
	each table remove_table
	each optional-table remove_table
	each file rm -f
	each directory "$1"
	each account remove_account
	systemctl daemon-reload
}

# A directory with something in it may hold data, so it stays in the ledger until release.
remove_if_empty() {
	[ ! -e "$1" ] || rmdir "$1" 2>/dev/null || echo "directory - $1" >>"$kept"
}

# prune MANAGED removes what the ledger lists and the file MANAGED does not.
prune() {
	kept=$1.kept
	sort -u "$1" >"$kept"
	touch "$state/ledger"
	unwanted=$(sort -u "$state/ledger" | comm -23 - "$kept" | sort -r)
	remove_unwanted remove_if_empty
	replace_file "$state/ledger" <"$kept"
}

# Its data is about to go, so a service need not end in good order; an etcd leader
# would spend seven seconds looking for a successor.
kill_unit() {
	{ systemctl stop --no-block "$1" && systemctl kill --signal=KILL "$1"; } 2>/dev/null || true
}

# The owner mark goes last, so that a release that was cut short is repeated.
# Without a mark, whatever the ledger lists was put there by someone else.
release() {
	if [ ! -e "$state/owner" ]; then
		rm -rf "$scratch"
		return 0
	fi
	unwanted=$(sort -r "$state/ledger" 2>/dev/null) || true
	case $unwanted in *"table - "*) layer_is_whole "$current/nftables" || refuse nft ;; esac
	rm -f "$state/receipt"
	each unit kill_unit
	remove_unwanted remove_directory
	rm -rf "$state/ledger" "$layers" "$current" "$home/incoming"
	rmdir "$home" 2>/dev/null || true
	rm -rf "$state" "$scratch"
}
