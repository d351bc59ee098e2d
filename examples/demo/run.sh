#!/usr/bin/env bash
# The demo behind `make demo`: start, shell, console or stop. It needs root, `make bundle` and the lab's packages.
set -euo pipefail
cd "$(dirname "$0")/../.."

export AIRLIFT_LAB=${AIRLIFT_LAB:-demo}
# Inside the lab's directory, so that it all goes with the lab.
work=/var/lib/airlift-lab/$AIRLIFT_LAB/demo
export AIRLIFT_SERVER=unix://$work/state/airlift.sock XDG_CACHE_HOME=$work/cache PATH=$PWD/bin:$work/bin:$PATH

listen=127.0.0.1:8420

say() { printf '\n== %s\n' "$*"; }
run() {
	echo "\$ $*"
	"$@"
}

start() {
	say "Booting three bare hosts"
	airlift-lab down
	airlift-lab up >/dev/null
	run airlift-lab boot vm-1 vm-2 vm-3
	airlift-lab exec --host vm-1 bash -c '! command -v python3' && echo "vm-1 has no Python, and nothing in the lab has a route out"
	airlift bundle extract dist/bundle.tar etcd-tools --trust dist/bundle.pub --out "$work" >/dev/null
	address=$(airlift-lab forward "$listen")
	exec airlift-lab exec examples/demo/run.sh provision "http://$address"
}

# This part runs inside the lab's network. Its argument is where this machine's browser finds the daemon.
provision() {
	say "Starting the daemon"
	serve=(airlift serve --state-dir "$work/state" --bundle dist/bundle.tar --trust dist/bundle.pub --resync 5s
		--listen "$listen" --public-url "$1")
	echo "\$ ${serve[*]} &"
	setsid "${serve[@]}" </dev/null >"$work/daemon.log" 2>&1 &
	for _ in {1..300}; do
		[ ! -S "$work/state/airlift.sock" ] || break
		sleep 0.1
	done
	[ -S "$work/state/airlift.sock" ] || { cat "$work/daemon.log" && exit 1; }

	say "Registering the hosts"
	run airlift ssh-key add ops "$(airlift-lab key)"
	run airlift apply -f examples/demo/machines.yaml

	say "Creating an etcd cluster"
	run airlift apply -f examples/etcd.yaml --wait
	run airlift get etcd

	say "Writing to one member and reading from another"
	exports=$(airlift etcd env kv)
	eval "$exports"
	echo "\$ eval \"\$(airlift etcd env kv)\""
	run env ETCDCTL_ENDPOINTS=https://10.20.1.11:2379 etcdctl put greeting hello
	run env ETCDCTL_ENDPOINTS=https://10.20.1.13:2379 etcdctl get greeting

	say "Scraping node_exporter"
	echo "\$ curl http://10.20.1.12:9100/metrics | grep '^node_load'"
	curl --silent --show-error --fail --noproxy '*' http://10.20.1.12:9100/metrics | grep '^node_load'

	say "The cluster is running"
	cat <<'END'
Look around with `make demo-shell`, a shell inside the lab. There, try:
  airlift describe etcd kv
  etcdctl member list -w table
  airlift-lab exec --host vm-2 systemctl stop airlift-etcd     # Airlift starts it again within 5 s
Stop and remove it all with `make demo-stop`.

This link opens the console in your browser. It works once, for a minute; `make demo-console` prints another.
END
	airlift console 2>/dev/null
}

shell() {
	airlift-lab key >/dev/null
	eval "$(airlift etcd env kv)"
	PS1='airlift-demo# ' exec airlift-lab exec bash --norc
}

case ${1-} in
start) start ;;
provision) provision "$2" ;;
console) airlift-lab key >/dev/null && airlift console ;;
shell) shell ;;
stop) airlift-lab down && echo "The demo is stopped and removed." ;;
*) echo "usage: $0 start|shell|console|stop" >&2 && exit 2 ;;
esac
