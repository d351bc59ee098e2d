"""What Airlift has published: who may connect, and what each may reach."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

STATE = Path("/var/lib/airlift-openvpn")
RUNTIME = Path("/run/airlift-vpn-keeper")
FORMAT = 1


@dataclass(frozen=True)
class Service:
    """One protocol of a network or of a name."""

    protocol: str
    network: str = ""
    name: str = ""
    # Each is a port or a range. None means all.
    ports: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Device:
    addresses: list[str]
    # The lines that give a client these addresses.
    options: list[str]


@dataclass(frozen=True)
class User:
    id: str
    # The first device's tunnel addresses: IPv4, and IPv6 for a user who has a use for one.
    addresses: list[str]
    # Unix time, or 0 for never.
    expires: int
    # The lines of the user's client configuration, without the routes to names.
    options: list[str]
    allowed: list[str]
    denied: list[str]
    allowed_names: list[str]
    denied_names: list[str]
    allowed_services: list[Service] = field(default_factory=list)
    denied_services: list[Service] = field(default_factory=list)
    # Ranges in which only the exceptions are allowed.
    guarded: list[str] = field(default_factory=list)
    exceptions: list[Service] = field(default_factory=list)
    more_devices: list[Device] = field(default_factory=list)
    # The serial numbers of the certificates that may log in, in decimal. None means any that is not revoked.
    serials: list[str] = field(default_factory=list)
    # A line that gives an IPv6 address which leads nowhere, for clients that route no IPv6 without one.
    ipv6_placeholder: str = ""

    @property
    def has_ipv6(self) -> bool:
        return len(self.addresses) > 1

    @property
    def devices(self) -> list[Device]:
        return [Device(self.addresses, []), *self.more_devices]

    @property
    def routed_names(self) -> list[str]:
        return self.allowed_names + [service.name for service in self.allowed_services if service.name]

    @property
    def blocked_names(self) -> list[str]:
        return self.denied_names + [service.name for service in self.denied_services if service.name]

    def has_expired(self, now: float) -> bool:
        return self.expires != 0 and self.expires <= now

    def accepts(self, serial: str) -> bool:
        return not self.serials or serial in self.serials


@dataclass(frozen=True)
class Access:
    digest: str
    public_address: str
    users: list[User]
    require_totp: bool = False
    # The users' TOTP secrets, in base32.
    secrets: dict[str, str] = field(default_factory=dict)

    def admitted(self, now: float) -> list[User]:
        return [user for user in self.users if not user.has_expired(now)]

    def names(self) -> set[str]:
        return {name for user in self.users for name in user.routed_names + user.blocked_names}


def read_user(entry: dict[str, Any]) -> User:
    known = {name: entry[name] for name in User.__annotations__ if name in entry}
    for name in ("allowed_services", "denied_services", "exceptions"):
        known[name] = [Service(**service) for service in known.get(name, [])]
    known["more_devices"] = [Device(**device) for device in known.get("more_devices", [])]
    return User(**known)


def load() -> Access:
    """Until something is published, nobody is admitted."""
    try:
        text = (STATE / "access.json").read_bytes()
    except FileNotFoundError:
        return Access("none", "", [])
    document = json.loads(text)
    if document["format"] != FORMAT:
        raise SystemExit(f"access.json has format {document['format']}, and this keeper reads {FORMAT}")
    # While the server is paused, Airlift cannot grant access. It cuts a user off with a file in this directory.
    cut_off = {path.name for path in (STATE / "cut").glob("*")}
    users = [read_user(entry) for entry in document["users"] if entry["id"] not in cut_off]
    require_totp = document.get("require_totp", False)
    secrets = read_json(STATE / "totp.json") if require_totp else {}
    return Access(hashlib.sha256(text).hexdigest(), document["public_address"], users, require_totp, secrets)


def read_json(path: Path) -> dict[str, Any]:
    """A file that is absent or damaged holds nothing."""
    try:
        return dict(json.loads(path.read_text()))
    except (OSError, ValueError):
        return {}


def replace(path: Path, text: str) -> None:
    """Writes a file so that a reader sees either the old text or the new, whole."""
    partial = path.with_name(f".{path.name}")
    partial.write_text(text)
    partial.replace(path)


def try_replace(path: Path, text: str) -> bool:
    """Is replace for a file without which the keeper can go on, as it must on a full disk."""
    try:
        replace(path, text)
    except OSError as error:
        print(f"cannot write {path}: {error}")
        return False
    return True
