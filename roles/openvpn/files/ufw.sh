# shellcheck shell=sh
# Managed by Airlift, which undoes any edit.
# Keeps ufw on, denying by default, with the rules of ufw.rules. The host's own rules stay.
set -eu
wanted=/etc/airlift-openvpn/ufw.rules
before=/var/lib/airlift-openvpn/before
rollback=airlift-ufw-rollback

# Asked about a transient unit that has gone, systemd logs an error.
rollback_is_due() {
	[ -e "/run/systemd/transient/$rollback.timer" ] && systemctl is-active --quiet "$rollback.timer"
}

# The words of a rule are separate arguments.
# shellcheck disable=SC2086
add_rule() {
	case $(ufw $1) in *"Skipping adding existing rule"*) ;; *) echo "$1" >>"$before/$2" ;; esac
}

# shellcheck disable=SC2086
delete_rule() {
	case $1 in "route "*) ufw route delete ${1#route } ;; *) ufw delete $1 ;; esac
}

# A rule that was in force already lets Airlift in, and may be narrower than ours would be.
host_allows() {
	[ ! -e "$before/ufw-was-off" ] || return 1
	ufw show added | sed 's/OpenSSH/22/' | grep -qE "^ufw (allow|limit) (.* port )?$1(/tcp| |\$)|^ufw (allow|limit) .* app $1"
}

# Every port on which sshd listens, or will at its next start.
allow_ssh() {
	{
		sed -n 's/^ssh //p' "$wanted"
		sshd -T 2>/dev/null | sed -n 's/^listenaddress .*://p'
		! systemctl is-active --quiet ssh.socket || systemctl show --value -p Listen ssh.socket | sed -n 's/.*:\([0-9]*\) (Stream)/\1/p'
	} | sort -u | while read -r port; do host_allows "$port" || add_rule "allow $port/tcp" ssh-rules; done
}

is_on() { iptables -S INPUT 2>/dev/null | grep -q -- '-P INPUT DROP' && iptables -S ufw-user-input >/dev/null 2>&1; }

remember() {
	[ ! -e "$before/complete" ] || return 0
	cp /etc/default/ufw /proc/sys/net/ipv4/ip_forward "$before"
	[ ! -e /proc/sys/net/ipv6 ] || cp /proc/sys/net/ipv6/conf/all/forwarding "$before"
	grep -q '^ENABLED=yes' /etc/ufw/ufw.conf || touch "$before/ufw-was-off"
	touch "$before/rules" "$before/ssh-rules" "$before/complete"
}

apply() {
	remember
	allow_ssh
	grep -v -e '^#' -e '^ssh ' "$wanted" | while read -r rule; do add_rule "$rule" rules; done
	grep -vxF -f "$wanted" "$before/rules" | while read -r rule; do delete_rule "$rule"; done
	grep -xF -f "$wanted" "$before/rules" | sort -u >"$before/rules.new"
	mv "$before/rules.new" "$before/rules"

	# Airlift stops this timer once it has logged in anew. Otherwise ufw goes off again.
	# It logs in only after this run, so the timer outlasts the 15 minutes that a run may take.
	if ! is_on && ! rollback_is_due; then
		systemd-run --quiet --collect --unit="$rollback" --on-active=20min ufw disable
	fi
	grep -q '^DEFAULT_INPUT_POLICY="DROP"' /etc/default/ufw || ufw default deny incoming
	grep -q '^DEFAULT_FORWARD_POLICY="DROP"' /etc/default/ufw || ufw default deny routed
	if ! is_on || ! grep -q '^ENABLED=yes' /etc/ufw/ufw.conf; then
		ufw disable
		ufw --force enable
	fi
	systemctl enable --quiet ufw.service
}

undo() {
	[ -e "$before/complete" ] || return 0
	! rollback_is_due || systemctl stop --quiet "$rollback.timer" || true
	cat "$before/ip_forward" >/proc/sys/net/ipv4/ip_forward
	[ ! -e "$before/forwarding" ] || cat "$before/forwarding" >/proc/sys/net/ipv6/conf/all/forwarding
	command -v ufw >/dev/null || return 0
	cp "$before/ufw" /etc/default/ufw
	if [ -e "$before/ufw-was-off" ]; then
		ufw disable
		cat "$before/ssh-rules" >>"$before/rules"
	fi
	sort -u "$before/rules" | while read -r rule; do delete_rule "$rule"; done
	ufw reload
}

case $1 in
apply) apply ;;
ssh) [ ! -e "$before/complete" ] || allow_ssh ;;
state) grep '^ENABLED' /etc/ufw/ufw.conf && iptables -S | grep -e '^-P' -e '^-A ufw-user-' ;;
undo) undo >/dev/null ;;
esac
