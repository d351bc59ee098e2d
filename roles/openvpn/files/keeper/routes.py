"""The files from which OpenVPN gives each client its address and its routes.

A client gets them as it connects. So a file's time says when its client last had to reconnect.
"""

import os
import time

from access import STATE, Access, User, replace
from names import Answers, to_allow

CLIENTS = STATE / "keeper/clients"
NAMED = "# Routes to names. An address that a name no longer has stays for a while, so that its return costs nothing."
MOST_NAMED = 256


def route_to(address: str) -> str:
    return f'push "route-ipv6 {address}/128"' if ":" in address else f'push "route {address} 255.255.255.255"'


def write(access: Access, users: list[User], answers: Answers) -> dict[str, float]:
    """Returns, for each user, the time from before which a session is outdated."""
    CLIENTS.mkdir(exist_ok=True)
    changed = {}
    for user in users:
        path = CLIENTS / user.id
        own = "\n".join([f"# {' '.join(user.allowed_names)}", *user.options, NAMED, ""])
        addresses = to_allow(answers, user.allowed_names, user.has_ipv6)
        needed = [route_to(address) for address in addresses if address != access.public_address]
        had = path.read_text() if path.exists() else ""
        named = had.removeprefix(own).splitlines() if had.startswith(own) else []
        if not had.startswith(own) or not set(needed) <= set(named):
            spare = [line for line in named if line not in needed][: max(0, MOST_NAMED - len(needed))]
            replace(path, own + "".join(f"{line}\n" for line in needed + spare))
            if not had:
                os.utime(path, (0, 0))  # no session can be from before the first file
        changed[user.id] = min(path.stat().st_mtime, time.time())
    for path in CLIENTS.iterdir():
        if path.name not in changed:
            path.unlink()
    return changed
