"""Managed by Airlift, which undoes any edit.

Restores Airlift's firewall rules when something else changes them. It sleeps until the kernel reports a change in
nftables. It knows no rules of its own: it loads the files, and runs the scripts, that guard.json lists.
"""

import errno
import glob
import json
import re
import select
import socket
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

CONFIG = Path("/etc/airlift-firewall/guard.json")
NFT = "/opt/airlift/current/nftables/bin/nft"
# Runs a script's restore under the agent's lock, so never beside a run or a release.
RESTORE_LOCKED = (
    'for part in base fence; do . /opt/airlift/current/playbooks/scripts/$part.sh; done; take_lock; sh "$1" restore'
)
BUSY = 75

NETLINK_NETFILTER = 12
NFNLGRP_NFTABLES = 7

# Bounds the work on a host whose firewall changes all the time.
PAUSE_SECONDS = 0.5
RETRY_SECONDS = 2
LEGACY_POLL_SECONDS = 5


@dataclass(frozen=True)
class Rules:
    """A file that replaces its tables whole. An optional table may rightly be absent."""

    path: str
    table: str
    optional_tables: list[str]

    def names(self) -> list[str]:
        return [self.table, *self.optional_tables]

    def sources(self) -> list[str]:
        """Returns the text of the file and of those that it includes."""
        text = Path(self.path).read_text()
        patterns = re.findall(r'^include "(.*)"$', text, re.MULTILINE)
        return [text, *(Path(name).read_text() for pattern in patterns for name in sorted(glob.glob(pattern)))]

    def is_loaded(self) -> bool:
        listing = subprocess.run([NFT, "list", "table", "inet", self.table], capture_output=True, check=False).stdout
        frame = (b"table ", b"chain ", b"type ", b"}")
        return any(line.strip() and not line.strip().startswith(frame) for line in listing.splitlines())


class Guard:
    def __init__(self) -> None:
        config = json.loads(CONFIG.read_text())
        self.rules = [Rules(**item) for item in config["rules"]]
        self.scripts: list[str] = config["scripts"] + config["iptables_scripts"]
        self.events = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW | socket.SOCK_NONBLOCK, NETLINK_NETFILTER)
        self.events.bind((0, 1 << (NFNLGRP_NFTABLES - 1)))
        self.tables_in_doubt = True

    def read_events(self) -> bool:
        """Takes all events that are waiting, and tells whether any may concern one of the tables."""
        names = [f"{name}\0".encode() for rules in self.rules for name in rules.names()]
        concerned = False
        while True:
            try:
                message = self.events.recv(1 << 16)
            except BlockingIOError:
                return concerned
            except OSError as error:
                if error.errno != errno.ENOBUFS:
                    raise
                concerned = True  # some were lost
            else:
                concerned = concerned or any(name in message for name in names)

    def load_tables(self) -> bool:
        """Tells whether the tables are now as their files say.

        It takes no lock, which a run may hold for minutes. Airlift writes a file before it loads it, so loading
        the same again undoes nothing.
        """
        try:
            sources = [rules.sources() for rules in self.rules]
            statuses = [subprocess.call([NFT, "--file", rules.path]) for rules in self.rules]
            # This drops the events of these loads, and with them those of any change just after. Hence the checks.
            self.read_events()
            outdated = sources != [rules.sources() for rules in self.rules]
            return not any(statuses) and not outdated and all(rules.is_loaded() for rules in self.rules)
        except OSError as error:
            print(f"cannot load the tables: {error}", flush=True)
            return False

    def wait(self, seconds: float | None) -> bool:
        return bool(select.select([self.events], [], [], seconds)[0])

    def wait_for_change(self) -> None:
        # The legacy back end of iptables reports nothing, so it must be asked.
        if not uses_legacy_iptables():
            self.wait(None)
            return
        while not self.wait(LEGACY_POLL_SECONDS):
            if not all(is_intact(script) for script in self.scripts):
                return

    def run(self) -> None:
        while True:
            if self.read_events() or self.tables_in_doubt:
                self.tables_in_doubt = not self.load_tables()
            restored = [is_intact(script) or restore(script) for script in self.scripts]
            time.sleep(PAUSE_SECONDS)
            if self.tables_in_doubt or not all(restored):
                self.wait(RETRY_SECONDS)
            else:
                self.wait_for_change()


def uses_legacy_iptables() -> bool:
    tables = Path("/proc/net/ip_tables_names")
    return tables.exists() and "filter" in tables.read_text()


def is_intact(script: str) -> bool:
    return subprocess.call(["sh", script, "intact"]) == 0


def restore(script: str) -> bool:
    done = subprocess.run(["sh", "-c", RESTORE_LOCKED, "sh", script], capture_output=True, check=False)
    if done.returncode == 0:
        print(f"restored the rules of {script}", flush=True)
    elif done.returncode != BUSY:
        print(f"cannot restore the rules of {script}: {done.stderr.decode(errors='replace')}", flush=True)
    return done.returncode == 0


if __name__ == "__main__":
    Guard().run()
