# shellcheck shell=sh disable=SC2154
# Taking away what runs have put on the host. The ledger lists all of it: a task
# writes its line there before it acts, so a run that was killed is covered too.

stayed=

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
	rm -f /etc/systemd/system/*.wants/"$1" "$scratch/started-with/$1"
	systemctl reset-failed "$1" 2>/dev/null || true
}

undo_script() {
	[ ! -e "$1" ] || sh "$1" undo
}

remove_table() {
	if "$nft" list table inet "$1" >/dev/null 2>&1; then
		"$nft" delete table inet "$1"
	fi
}

# original_of DIRECTORY prints the path of the record that airlift.host.files keeps of a
# directory that was there before. An earlier Airlift kept none.
original_of() {
	digest=$(printf %s "$1" | sha256sum)
	echo "$state/originals/${digest%% *}"
}

# is_foreign ENTRY RECORD checks whether an entry of a managed directory is the host's own.
is_foreign() {
	[ "${1##*/}" != lost+found ] || return 0
	# Inner directories were handled first. If one was kept, its parents are kept too.
	case $stayed in
	*"$newline$1/"*) return 0 ;;
	esac
	case "$2$newline" in
	*"$newline$(stat -c %u "$1") ${1##*/}$newline"*) return 0 ;;
	esac
	return 1
}

# A disk that is mounted somewhere in the tree is emptied, and stays.
remove_tree() {
	rm -rf "$1" 2>&1 | while read -r complaint; do
		case $complaint in
		*"resource busy") ;;
		*) echo "$complaint" >&2 && exit 1 ;;
		esac
	done
}

# give_back DIRECTORY restores the mode and the owner of one that was there before.
give_back() {
	read -r mode owner <"$(original_of "$1")"
	chown "$owner" "$1/"
	chmod "$mode" "$1/"
}

# A link, a mount point and any other directory that was there before lose only what has come since.
remove_directory() {
	if [ ! -d "${1:?}" ]; then
		[ ! -L "$1" ] || stayed="$stayed$newline$1/"
		return 0
	fi
	original=$(cat "$(original_of "$1")" 2>/dev/null) || true
	for entry in "$1"/* "$1"/.[!.]* "$1"/..?*; do
		[ -e "$entry" ] || [ -L "$entry" ] || continue
		is_foreign "$entry" "$original" || remove_tree "$entry"
	done
	if [ -n "$original" ]; then
		give_back "$1"
	elif rmdir "$1" 2>/dev/null; then
		return 0
	else
		# Its account is about to go, and the next one to get that number must not inherit it.
		chown 0:0 "$1/"
	fi
	stayed="$stayed$newline$1/"
}

# Airlift's accounts are known by their description: one of the same name that the host had stays.
# A host without userdel keeps the account, which cannot log in and owns nothing.
remove_account() {
	command -v userdel >/dev/null || return 0
	case "$newline$(cat /etc/passwd)" in
	*"$newline$1:x:$(id -u "$1" 2>/dev/null):$(id -g "$1" 2>/dev/null):Airlift service:"*) userdel "$1" ;;
	esac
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
# So does one that was there before, which the release gives back.
remove_if_empty() {
	[ -e "$1" ] || return 0
	if [ -e "$(original_of "$1")" ] || ! rmdir "$1" 2>/dev/null; then
		echo "directory - $1" >>"$kept"
	fi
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

# Its data is about to go, so a service need not shut down cleanly; an etcd leader
# would spend seven seconds looking for a successor.
kill_unit() {
	{ systemctl stop --no-block "$1" && systemctl kill --signal=KILL "$1"; } 2>/dev/null || true
}

# update_script PATH TEXT replaces a script that the release is about to undo.
update_script() {
	[ -e "$state/owner" ] && [ -d "${1%/*}" ] || return 0
	case "$(cat "$state/ledger" 2>/dev/null)$newline" in
	*"script - $1$newline"*) printf %s "$2" >"$1" ;;
	esac
}

# The owner mark goes last, so that a release that was cut short is repeated.
# Without a mark, whatever the ledger lists was put there by someone else.
release() {
	if [ ! -e "$state/owner" ]; then
		rm -rf "$scratch"
		return 0
	fi
	unwanted=$(sort -r "$state/ledger" 2>/dev/null) || true
	case $unwanted in
	*"table - "*) layer_is_whole "$current/nftables" || refuse tools ;;
	esac
	# A script's undo may run on the runtime's Python.
	case $unwanted in
	*"script - "*) layer_is_whole "$current/ansible" || refuse tools ;;
	esac
	rm -f "$state/receipt"
	each unit kill_unit
	remove_unwanted remove_directory
	rm -rf "$state/ledger" "$layers" "$current" "$home/incoming"
	rmdir "$home" 2>/dev/null || true
	rm -rf "$state" "$scratch"
}
