# shellcheck shell=sh disable=SC2154
# Starts the learner with the id $member_id, and can be repeated. At its first run for that id it sets aside the data
# of a former member, and closes the client port: a joiner asks for no login until it has replayed the log.
# uses: permit set_aside
if [ "$(cat "$data/joined-as" 2>/dev/null)" != "$member_id" ]; then
	set_aside member.removed
	echo "$member_id" | replace_file "$data/joined-as"
fi
permit_and_start existing
