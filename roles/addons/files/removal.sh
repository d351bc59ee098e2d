# shellcheck shell=sh
# Managed by Airlift, which undoes any edit.
# Runs the tasks/remove.yml of an addon's role, once the addon is no longer wanted.
set -eu
[ "$1" = undo ] || exit 0
current=/opt/airlift/current
directory=${0%/*}
name=$(echo "${directory#/etc/airlift-}" | tr - _)
[ -e "$current/$name/roles/$name/tasks/remove.yml" ] || exit 0

work=$(mktemp -d /run/airlift-addon.XXXXXXXX)
trap 'rm -rf "$work"' EXIT
: >"$work/ansible.cfg"
env -i PATH="$PATH" LC_ALL=C.UTF-8 HOME="$work" TMPDIR="$work" ANSIBLE_REMOTE_TEMP="$work/modules" \
	ANSIBLE_CONFIG="$work/ansible.cfg" ANSIBLE_PYTHON_INTERPRETER=$current/ansible/bin/python3 ANSIBLE_PIPELINING=1 \
	ANSIBLE_COLLECTIONS_PATH=$current/playbooks ANSIBLE_STDOUT_CALLBACK=airlift.host.events \
	$current/ansible/bin/ansible-playbook --connection local --inventory localhost, \
	--extra-vars "saved=${0%.sh}.json" $current/playbooks/playbooks/remove_addon.yml >"$work/log" 2>&1 && exit 0
echo "the addon's remove.yml has failed: $(tail -n 1 "$work/log"); fix the cause, or delete $0 to skip it" >&2
exit 1
