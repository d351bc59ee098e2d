"""The kernel's side of the rules: loading the table, watching it, and forwarding."""

import errno
import socket
import subprocess
from pathlib import Path

from access import RUNTIME
from rules import Chains

NFT = "/opt/airlift/current/nftables/bin/nft"
TABLE = "inet airlift_vpn"
NET_SYSCTL = Path("/proc/sys/net")
NETLINK_NETFILTER = 12
NFNLGRP_NFTABLES = 7
GUEST_BRIDGES = ("br-", "cni", "docker", "incusbr", "lxcbr", "lxdbr", "podman", "virbr")

# With data channel offload OpenVPN sees no TCP handshake, so the table limits the segment size too.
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
	chain others {}
	chain clamp {
		iifname "airlift0" tcp option maxseg size set rt mtu
		oifname "airlift0" tcp option maxseg size set rt mtu
	}
	chain forward {
		type filter hook forward priority filter - 20; policy drop
		tcp flags & syn == syn jump clamp
		iifname "airlift0" goto judge
		oifname "airlift0" ct direction reply goto judge
		oifname != "airlift0" goto others
	}
	chain output {
		type filter hook output priority filter - 20
		oifname != "airlift0" accept
		tcp flags & rst == rst accept
		icmp type destination-unreachable accept
		icmpv6 type destination-unreachable accept
		icmpv6 type packet-too-big accept
		goto judge
	}
	chain translate {
		type nat hook postrouting priority srcnat
		iifname "airlift0" oifname != "airlift0" masquerade
	}
}
"""


def for_others() -> list[str]:
    """Returns the rules for forwarding that is not the tunnel's, where accept leaves it to the host's own firewall.

    A host that did not forward before must not become a router. It may still get containers or guests later.
    """
    files = {"ipv4": RUNTIME / "ip_forward", "ipv6": RUNTIME / "forwarding"}
    forwarded = [family for family, file in files.items() if file.exists() and file.read_text().strip() == "1"]
    return [
        *(f"meta nfproto {family} accept" for family in forwarded),
        *(f'iifname "{prefix}*" accept' for prefix in GUEST_BRIDGES),
        "ct state established,related accept",
        "ct status dnat accept",
    ]


def commands(loaded: Chains, wanted: Chains) -> str:
    """Returns what turns one table into the other, and touches no chain that is the same in both."""
    changed = [name for name, rules in wanted.items() if loaded.get(name) != rules]
    gone = [name for name in loaded if name not in wanted]
    lines = [] if loaded else [FRAME.replace("others {}", "others { " + "; ".join(for_others()) + "; }")]
    lines += [f"{'flush' if name in loaded else 'add'} chain {TABLE} {name}" for name in changed + gone]
    lines += [f"add rule {TABLE} {name} {rule}" for name in changed for rule in wanted[name]]
    lines += [f"delete chain {TABLE} {name}" for name in gone]
    return "".join(f"{line}\n" for line in lines)


def load(text: str, path: Path, ipv6: bool) -> None:
    """Runs the commands in one transaction, and only then lets the host forward."""
    if text:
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
