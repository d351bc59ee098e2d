"""A firewall for a host that must have one and has none. It gives way as soon as the host has one of its own."""

import re
from pathlib import Path

from host import NFT, Firewall, Wanted, attempt, run

TABLE = "inet airlift_firewall"
SCRIPT = "/etc/airlift-firewall/openings.sh"
# Airlift stops this timer once it has logged in again. It outlasts the 15 minutes that a run may take.
ROLLBACK = "airlift-ufw-rollback"
TIMER = Path(f"/run/systemd/transient/{ROLLBACK}.timer")
ROLLED_BACK = Path("/run/airlift-agent/firewall-rolled-back")

# These have no sets, because Debian 12's own nft crashes on them.
BASICS = [
    "ct state established,related accept",
    'iif "lo" accept',
    "meta l4proto icmpv6 accept",
    "icmp type echo-request accept",
    "udp sport 67 udp dport 68 accept",
    "ip6 saddr fe80::/10 udp sport 547 udp dport 546 accept",
]


def ssh_ports(known: int) -> list[int]:
    """Returns each port on which sshd listens, or will at its next start."""
    ports = re.findall(r"^listenaddress .*:(\d+)$", attempt("sshd", "-T") or "", re.MULTILINE)
    for socket in ("ssh.socket", "sshd.socket"):
        if attempt("systemctl", "is-active", socket) is not None:
            ports += re.findall(r":(\d+) \(Stream\)", run("systemctl", "show", "--property=Listen", socket))
    return sorted({known, *map(int, ports)})


def listing() -> str | None:
    return attempt(NFT, "--stateless", "list", "table", *TABLE.split())


class DefaultDeny:
    def __init__(self, wanted: Wanted, own: list[Firewall]) -> None:
        self.wanted = wanted
        self.is_needed = wanted.default_deny and not any(firewall.denies_by_default() for firewall in own)

    def denies_by_default(self) -> bool:
        return self.is_needed and not ROLLED_BACK.exists()

    def openings(self) -> list[str]:
        ports = [f"ip saddr {each.source} {each.protocol} dport {each.port} accept" for each in self.wanted.ports]
        return ports + [f'iifname "{name}" accept' for name in self.wanted.interfaces]

    def is_intact(self) -> bool:
        loaded = listing()
        if loaded is None or not self.denies_by_default():
            return loaded is None and not self.denies_by_default()
        # At least one rule is for sshd.
        return "policy drop" in loaded and loaded.count(" accept\n") > len(BASICS) + len(self.openings())

    def state(self) -> list[str]:
        return (listing() or "").splitlines()

    def begin_trial(self) -> None:
        """Has the table go again, unless Airlift can still log in."""
        ROLLED_BACK.unlink(missing_ok=True)
        if self.is_needed and listing() is None and not TIMER.exists():
            run("systemd-run", "--collect", f"--unit={ROLLBACK}", "--on-active=20min", "sh", SCRIPT, "rollback")

    def roll_back(self) -> None:
        ROLLED_BACK.touch()
        self.apply()

    def apply(self) -> None:
        if not self.denies_by_default():
            delete_table()
            return
        ssh = [f"tcp dport {port} accept" for port in ssh_ports(self.wanted.ssh_port)]
        chain = "\n".join(["type filter hook input priority filter + 10; policy drop", *BASICS, *ssh, *self.openings()])
        table = f"table {TABLE} {{\nchain input {{\n{chain}\n}}\n}}\n"
        run(NFT, "--file", "-", text=f"add table {TABLE}\ndelete table {TABLE}\n{table}")

    def undo(self) -> None:
        if self.wanted.default_deny and TIMER.exists():
            attempt("systemctl", "stop", "--quiet", TIMER.name)
        delete_table()


def delete_table() -> None:
    if listing() is not None:
        run(NFT, "delete", "table", *TABLE.split())
