# shellcheck shell=sh disable=SC2154
# This follows sysctls.sh.
# Keeps ufw on, denying by default, with the rules of ufw.rules. The host's own rules stay.
# It never runs `ufw disable`, which sets every policy of iptables to ACCEPT, whatever that was before.
wanted=/etc/airlift-openvpn/ufw.rules
rollback=airlift-ufw-rollback
tab=$(printf '\t')

# Asked about a transient unit that has gone, systemd logs an error.
rollback_is_due() {
	[ -e "/run/systemd/transient/$rollback.timer" ] && systemctl is-active --quiet "$rollback.timer"
}

# ufw overwrites a rule of the host's that matches the same packets, so that one is noted for delete_rule.
# The words of a rule are separate arguments.
# shellcheck disable=SC2086
add_rule() {
	if grep -qxF "$1" "$before/$2"; then
		ufw $1
		return
	fi
	had=$(ufw show added | grep '^ufw ' || true)
	case $(ufw $1) in
	*"Skipping adding existing rule"*) return ;;
	esac
	lost=$(echo "$had" | grep -vxF "$(ufw show added)" | head -n 1)
	[ -z "$lost" ] || echo "$1$tab${lost#ufw }" >>"$before/overwritten"
	echo "$1" >>"$before/$2"
}

# shellcheck disable=SC2086
delete_rule() {
	original=$(grep -sF "$1$tab" "$before/overwritten" | tail -n 1)
	if [ -n "$original" ]; then
		# xargs reads the quotes around a comment.
		echo "${original#*"$tab"}" | xargs ufw
		return
	fi
	case $1 in
	"route "*) ufw route delete ${1#route } ;;
	*) ufw delete $1 ;;
	esac
}

# A rule that was in force already lets Airlift in, and may be narrower than ours would be.
host_allows() {
	[ ! -e "$before/ufw-was-off" ] || return 1
	ufw show added | sed 's/OpenSSH/22/' |
		grep -qE "^ufw (allow|limit) (.* port )?$1(/tcp| |\$)|^ufw (allow|limit) .* app $1"
}

# Every port on which sshd listens, or will at its next start.
ssh_ports() {
	{
		sed -n 's/^ssh //p' "$wanted"
		sshd -T 2>/dev/null | sed -n 's/^listenaddress .*://p'
		! systemctl is-active --quiet ssh.socket ||
			systemctl show --value -p Listen ssh.socket | sed -n 's/.*:\([0-9]*\) (Stream)/\1/p'
	} | sort -u
}

allow_ssh() {
	ssh_ports | while read -r port; do
		host_allows "$port" || add_rule "allow $port/tcp" ssh-rules
	done
}

is_enabled() { grep -q '^ENABLED=yes' /etc/ufw/ufw.conf; }

is_loaded() { iptables -w -S ufw-user-input >/dev/null 2>&1; }

# `iptables -F` leaves the chains and the policy, so a rule is looked for too.
is_on() {
	[ "$(iptables -w -S INPUT 2>/dev/null | grep -cx -e '-P INPUT DROP' -e '-A INPUT -j ufw-before-input')" -ge 2 ] &&
		is_loaded
}

has_ipv6() { ip6tables -w -S INPUT >/dev/null 2>&1; }

# A ufw that was switched off, as by the rollback, is left to the daemon, which proves that it can still log in.
is_intact() {
	is_enabled || return 0
	is_on || return 1
	! grep -qi '^IPV6=yes' /etc/default/ufw || ip6tables -w -C INPUT -j ufw6-before-input 2>/dev/null || ! has_ipv6
}

# set_option FILE NAME=VALUE
set_option() { grep -qxF "$2" "$1" || sed -i --follow-symlinks "s/^${2%%=*}=.*/$2/" "$1"; }

# The functions below take the program of an address family: iptables or ip6tables.
each_family() {
	"$1" iptables
	! has_ipv6 || "$1" ip6tables
}

# own_rules prints the filter table without ufw's part and the policies.
own_rules() { "$1" -w -S | grep -vE '^-P |^-[NA] ufw6?-| -[jg] ufw6?-' || true; }

# unload PROGRAM [COMMANDS] takes ufw's chains out and runs the commands, in one transaction.
unload() {
	listing=$("$1" -w -S)
	{
		echo '*filter'
		echo "$listing" | sed -nE '/^-A ufw6?-/d; s/^-A (.* -[jg] ufw6?-.*)/-D \1/p'
		echo "$listing" | sed -nE 's/^-N (ufw6?-.*)/-F \1/p'
		echo "$listing" | sed -nE 's/^-N (ufw6?-.*)/-X \1/p'
		echo "${2:-}"
		echo COMMIT
	} | "$1-restore" --wait --noflush
}

# ufw would take what a flush has left of its chains for a firewall that works.
start() {
	each_family unload
	ufw --force enable
}

record_table() { "$1" -w -S >"$before/$1"; }

# recorded_table prints the commands that put the policies back. If a flush or a boot has since taken
# the host's own rules, those come back too, since a policy of DROP without them would lock everyone out.
recorded_table() {
	grep '^-P ' "$before/$1"
	own=$(own_rules "$1")
	if grep -qx -e '-P INPUT DROP' "$before/$1" && ! echo "$own" | grep -q '^-A INPUT '; then
		grep -vE '^-P |^-[NA] ufw6?-| -[jg] ufw6?-' "$before/$1" | grep -vxF -e "$own" || true
	fi
}

# Whether the host's own rules let SSH in, by its port or by its source. Only a host that denies by default needs that.
admits_ssh() {
	accepts=$(own_rules "$1" | grep -e ' -j ACCEPT$' || true)
	for port in $(ssh_ports); do
		! echo "$accepts" | grep -qE -e "--dports? ([0-9:,]*,)?${port}[ ,]" || return 0
	done
	echo "$accepts" | grep -v -e '^-A FORWARD ' -e '^-A OUTPUT ' -e ' --dport' -e ' -p udp' -e 'icmp' | grep -q -e ' -s '
}

has_ssh_over_ipv6() {
	for port in $(ssh_ports); do
		! grep -vs ' 0000000000000000FFFF0000' /proc/net/tcp6 | grep -qE ":$(printf %04X "$port") [0-9A-F:]+ 01 " || return 0
	done
	return 1
}

# A host that denies IPv4 by default and has no rules for IPv6 may well have denied all of that.
seems_to_deny() {
	! admits_ssh "$1" || return 0
	[ "$1" = ip6tables ] && admits_ssh iptables && ! has_ssh_over_ipv6
}

# inferred_policies is for a host whose policies were not recorded. In doubt it keeps ufw's DROP.
inferred_policies() {
	input=ACCEPT forward=ACCEPT
	! seems_to_deny "$1" || input=DROP forward=DROP
	! own_rules "$1" | grep -q '^-A FORWARD ' || forward=DROP
	printf '%s\n' "-P INPUT $input" "-P FORWARD $forward"
	# ufw drops all IPv6 output if it is told not to manage IPv6.
	grep -qi '^IPV6=yes' /etc/default/ufw || [ "$1" != ip6tables ] || echo "-P OUTPUT ACCEPT"
}

put_back_table() {
	if [ -e "$before/$1" ]; then
		unload "$1" "$(recorded_table "$1")"
	elif "$1" -w -S | grep -qE '^-N ufw6?-user-input$|^-P OUTPUT DROP$'; then
		unload "$1" "$(inferred_policies "$1")"
	fi
}

switch_off() {
	set_option /etc/ufw/ufw.conf ENABLED=no
	each_family put_back_table
}

# Only the options that apply sets, so that the operator's later edits of others stay.
put_back_options() {
	options='DEFAULT_INPUT_POLICY|DEFAULT_FORWARD_POLICY'
	[ ! -e "$before/iptables" ] || options="$options|IPV6|MANAGE_BUILTINS"
	grep -E "^($options)=[\"A-Za-z]*\$" "$before/ufw" | while read -r option; do
		set_option /etc/default/ufw "$option"
	done
}

remember() {
	[ ! -e "$before/complete" ] || return 0
	cp /etc/default/ufw "$before"
	# shellcheck disable=SC2046
	remember_sysctls $(sed -n 's/^\(net[^= ]*\).*/\1/p' /etc/ufw/sysctl.conf | tr . /)
	is_enabled || touch "$before/ufw-was-off"
	is_loaded || each_family record_table
	systemctl is-enabled --quiet ufw.service || touch "$before/ufw-service-was-disabled"
	touch "$before/rules" "$before/ssh-rules"
	sync "$before"/*
	touch "$before/complete"
}

# A host that forwarded before, as for its containers, keeps its policy. The keeper's table guards the tunnel.
set_forward_policy() {
	policy=DROP word=deny
	if [ "$(cat "$before/ip_forward")" = 1 ]; then
		[ -e "$before/iptables" ] || return 0
		! grep -qx -e '-P FORWARD ACCEPT' "$before/iptables" || policy=ACCEPT word=allow
	fi
	grep -q "^DEFAULT_FORWARD_POLICY=\"$policy\"" /etc/default/ufw || ufw default "$word" routed
}

apply() {
	remember
	if [ -e "$before/iptables" ]; then
		# With other values ufw would flush the host's own rules as it starts.
		set_option /etc/default/ufw IPV6=yes
		set_option /etc/default/ufw MANAGE_BUILTINS=no
	fi
	allow_edits
	allow_ssh
	grep -v -e '^#' -e '^ssh ' "$wanted" | while read -r rule; do
		add_rule "$rule" rules
	done
	grep -vxF -f "$wanted" "$before/rules" | while read -r rule; do
		delete_rule "$rule"
	done
	grep -xF -f "$wanted" "$before/rules" | sort -u >"$before/rules.new"
	mv "$before/rules.new" "$before/rules"

	# Airlift stops this timer once it has logged in again. Otherwise ufw goes off again.
	# It logs in only after this run, so the timer outlasts the 15 minutes that a run may take.
	if ! is_on && ! rollback_is_due; then
		systemd-run --quiet --collect --unit="$rollback" --on-active=20min sh "$0" rollback
	fi
	grep -q '^DEFAULT_INPUT_POLICY="DROP"' /etc/default/ufw || ufw default deny incoming
	set_forward_policy
	if ! is_enabled || ! is_intact; then
		start
	fi
	systemctl enable --quiet ufw.service
}

restore() {
	# ufw may be in the middle of a reload: through its unit, or through its command, for whose lock this waits.
	case $(systemctl is-active ufw.service) in
	*ing) exit 75 ;;
	esac
	ufw status >/dev/null || true
	is_intact || start
}

# Unless it is told that it is off, ufw fails to change a rule in chains that are not there.
allow_edits() { is_loaded || set_option /etc/ufw/ufw.conf ENABLED=no; }

delete_rules() {
	sort -u "$@" | while read -r rule; do
		delete_rule "$rule"
	done
}

leave_off() {
	switch_off
	delete_rules "$before/rules" "$before/ssh-rules"
	put_back_options
	[ -e "$before/ufw-was-off" ] || set_option /etc/ufw/ufw.conf ENABLED=yes
}

leave_on() {
	allow_edits
	delete_rules "$before/rules"
	ours=$(cat /etc/default/ufw)
	put_back_options
	if ! is_enabled || [ "$ours" != "$(cat /etc/default/ufw)" ]; then
		start
	fi
}

undo_ufw() {
	if [ -e "$before/ufw-was-off" ] || [ -e "$before/iptables" ]; then
		leave_off
	else
		leave_on
	fi
	[ ! -e "$before/ufw-service-was-disabled" ] || systemctl disable --quiet ufw.service
}

undo() {
	[ -e "$before/complete" ] || return 0
	! rollback_is_due || systemctl stop --quiet "$rollback.timer" || true
	# Forwarding ends before the rules that limit it.
	put_back_sysctls
	! command -v ufw >/dev/null || undo_ufw
	# A release that is repeated must not undo again from a record that is half removed.
	rm "$before/complete"
}

case $1 in
apply) apply >/dev/null ;;
ssh) [ ! -e "$before/complete" ] || allow_ssh ;;
state)
	grep '^ENABLED' /etc/ufw/ufw.conf &&
		iptables -w -S | grep -e '^-P' -e '^-A ufw-user-' -e '-j ufw-before-input$'
	;;
intact) is_intact ;;
restore) restore ;;
rollback) switch_off ;;
undo) undo >/dev/null ;;
esac
