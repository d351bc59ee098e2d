"""Managed by Airlift, which undoes any edit.

Exits with 3 if a former peer has a leader and does not list this member. Members that were down during a
restore could otherwise find each other, and serve the old data. Any doubt lets etcd start.
"""

import re
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

STATE = Path("/var/lib/airlift-etcd")
METRICS_PORT = 2381


def peer_excludes(address: str, member_id: str) -> bool:
    try:
        with socket.create_connection((address, METRICS_PORT), timeout=1) as peer:
            peer.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
            metrics = peer.makefile(errors="replace").read(1 << 22)
    except OSError:
        return False
    members = re.findall(r'^etcd_network_known_peers{.*Remote="(\w+)".*} 1$', metrics, re.MULTILINE)
    has_leader = "\netcd_server_has_leader 1\n" in metrics
    return has_leader and bool(members) and member_id not in members


def main() -> None:
    member_id = (STATE / "member-id").read_text().strip()
    peers = (STATE / "peers").read_text().split()
    with ThreadPoolExecutor(max_workers=8) as pool:
        if any(pool.map(lambda address: peer_excludes(address, member_id), peers)):
            print("not starting etcd: its cluster was restored, or has removed it")
            sys.exit(3)


if __name__ == "__main__":
    main()
