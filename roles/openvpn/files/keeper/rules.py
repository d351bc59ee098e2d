"""The firewall table that enforces each user's access.

Every packet of the tunnel, in either direction, is filtered by the original source and destination of its
connection. So narrowing a user's access also ends the connections that are already open. The table has no
sets, because Debian 12's own nft crashes on them.
"""

import errno
import socket
import subprocess
from pathlib import Path

from access import User
from names import Answers, to_allow, to_deny

NFT = "/opt/airlift/current/nftables/bin/nft"
NET_SYSCTL = Path("/proc/sys/net")
NETLINK_NETFILTER = 12
NFNLGRP_NFTABLES = 7

FRAME = """
add table inet airlift_vpn
delete table inet airlift_vpn
table inet airlift_vpn {
	chain refuse {
		iifname != "airlift0" drop
		meta l4proto tcp reject with tcp reset
		reject with icmpx admin-prohibited
	}
	chain judge {}
	chain input {
		type filter hook input priority filter - 20
		iifname "airlift0" goto judge
	}
	chain forward {
		type filter hook forward priority filter - 20; policy drop
		iifname "airlift0" goto judge
		oifname "airlift0" ct direction reply goto judge
	}
	chain output {
		type filter hook output priority filter - 20
		oifname != "airlift0" accept
		tcp flags & rst == rst accept
		icmp type destination-unreachable accept
		icmpv6 type destination-unreachable accept
		goto judge
	}
	chain translate {
		type nat hook postrouting priority srcnat
		iifname "airlift0" oifname != "airlift0" masquerade
	}
}
"""


def match(end: str, network: str) -> str:
    """Matches the connections whose original saddr or daddr is in the network."""
    family = "ip6" if ":" in network else "ip"
    if network.endswith("/0"):
        return f"meta nfproto {'ipv6' if family == 'ip6' else 'ipv4'}"
    return f"ct original {family} {end} {network}"


def render(users: list[User], answers: Answers) -> str:
    lines = [FRAME]
    for user in users:
        denied = to_deny(answers, user.denied_names)
        allowed = user.allowed + to_allow(answers, user.allowed_names, user.has_ipv6)
        chain = f"inet airlift_vpn user_{user.id}"
        lines.append(f"add chain {chain}")
        lines += [f"add rule inet airlift_vpn judge {match('saddr', a)} goto user_{user.id}" for a in user.addresses]
        if denied is None:
            # Dropped and not refused, so that open flows outlast the moment of the first look-up.
            lines.append(f"add rule {chain} drop")
            continue
        lines += [f"add rule {chain} {match('daddr', network)} goto refuse" for network in user.denied + denied]
        lines += [f"add rule {chain} {match('daddr', network)} accept" for network in allowed]
        lines.append(f"add rule {chain} goto refuse")
    return "\n".join([*lines, "add rule inet airlift_vpn judge goto refuse\n"])


def load(text: str, path: Path, ipv6: bool) -> None:
    """Replaces the table in one transaction, and only then lets the host forward."""
    path.write_text(text)
    subprocess.run([NFT, "--file", path], check=True)
    switch_on(NET_SYSCTL / "ipv4/ip_forward")
    if ipv6:
        # A router would otherwise ignore the advertisements from which it has its own route.
        for setting in NET_SYSCTL.glob("ipv6/conf/*/accept_ra"):
            if setting.read_text().strip() == "1":
                setting.write_text("2")
        switch_on(NET_SYSCTL / "ipv6/conf/all/forwarding")


def switch_on(setting: Path) -> None:
    if setting.read_text().strip() != "1":
        setting.write_text("1")


class Watch:
    """Detects, from the kernel's reports, that something else has changed the table."""

    def __init__(self) -> None:
        self.events = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW | socket.SOCK_NONBLOCK, NETLINK_NETFILTER)
        self.events.bind((0, 1 << (NFNLGRP_NFTABLES - 1)))
        self.damaged = False

    def table_is_damaged(self) -> bool:
        while True:
            try:
                self.damaged |= b"airlift_vpn\0" in self.events.recv(1 << 16)
            except BlockingIOError:
                return self.damaged
            except OSError as error:
                if error.errno != errno.ENOBUFS:
                    raise
                self.damaged = True  # some reports were lost

    def note_load(self) -> None:
        """Drops the reports of the keeper's own load. That could hide a flush just after it, so it lists the table."""
        self.table_is_damaged()
        command = [NFT, "list", "chain", "inet", "airlift_vpn", "forward"]
        self.damaged = b"goto judge" not in subprocess.run(command, capture_output=True, check=False).stdout


def is_forwarding() -> bool:
    return (NET_SYSCTL / "ipv4/ip_forward").read_text().strip() == "1"
