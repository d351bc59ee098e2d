"""What the parts share: what is wanted, the contract of a firewall, and the host's programs."""

import json
import os
import subprocess
from pathlib import Path
from typing import NamedTuple, Protocol

CONFIG = Path("/etc/airlift-firewall/openings.json")
NFT = "/opt/airlift/current/nftables/bin/nft"
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
TAG = "managed-by-airlift"


class Opening(NamedTuple):
    """Either a port for a range of sources, or all that comes in by one interface or goes out by one."""

    protocol: str = ""
    source: str = "0.0.0.0/0"
    port: int = 0
    inbound: str = ""
    outbound: str = ""


class Wanted(NamedTuple):
    ports: list[Opening]
    interfaces: list[str]
    opens_ufw: bool = True
    default_deny: bool = False
    ssh_port: int = 0

    @staticmethod
    def read() -> "Wanted":
        config = json.loads(CONFIG.read_text())
        ports = [Opening(**port) for port in config.pop("ports")]
        return Wanted(ports, **config)

    def at_hook(self, hook: str) -> list[Opening]:
        inbound = [Opening(inbound=name) for name in self.interfaces]
        if hook == "input":
            return self.ports + inbound
        return inbound + [Opening(outbound=name) for name in self.interfaces]


class Firewall(Protocol):
    def denies_by_default(self) -> bool: ...

    def is_intact(self) -> bool: ...

    def state(self) -> list[str]: ...

    def apply(self) -> None: ...

    def undo(self) -> None: ...


class ProgramError(Exception):
    pass


def has_program(name: str) -> bool:
    return any(os.access(f"{directory}/{name}", os.X_OK) for directory in PATH.split(":"))


def run(*command: str, text: str = "") -> str:
    environment = {"PATH": PATH, "LC_ALL": "C"}
    try:
        done = subprocess.run(command, input=text, env=environment, capture_output=True, errors="replace", check=False)
    except OSError as error:
        raise ProgramError(error) from None
    if done.returncode != 0:
        raise ProgramError(f"{' '.join(command)}: {' '.join(done.stderr.split())}")
    return done.stdout


def attempt(*command: str) -> str | None:
    """Is like run, but returns None for a failure."""
    try:
        return run(*command)
    except ProgramError:
        return None
