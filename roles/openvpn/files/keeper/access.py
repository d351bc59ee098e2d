"""What Airlift has published: who may connect, and what each may reach."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

STATE = Path("/var/lib/airlift-openvpn")
FORMAT = 1


@dataclass(frozen=True)
class User:
    id: str
    # The tunnel addresses: IPv4, and IPv6 for a user who has a use for one.
    addresses: list[str]
    # Unix time, or 0 for never.
    expires: int
    # The lines of the user's client configuration, without the routes to names.
    options: list[str]
    allowed: list[str]
    denied: list[str]
    allowed_names: list[str]
    denied_names: list[str]

    @property
    def has_ipv6(self) -> bool:
        return len(self.addresses) > 1

    def has_expired(self, now: float) -> bool:
        return self.expires != 0 and self.expires <= now


@dataclass(frozen=True)
class Access:
    digest: str
    public_address: str
    users: list[User]

    def admitted(self, now: float) -> list[User]:
        return [user for user in self.users if not user.has_expired(now)]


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
    entries = [entry for entry in document["users"] if entry["id"] not in cut_off]
    users = [User(**{name: entry[name] for name in User.__annotations__}) for entry in entries]
    return Access(hashlib.sha256(text).hexdigest(), document["public_address"], users)


def replace(path: Path, text: str) -> None:
    """Writes a file so that a reader sees either the old text or the new, whole."""
    partial = path.with_name(f".{path.name}")
    partial.write_text(text)
    partial.replace(path)
