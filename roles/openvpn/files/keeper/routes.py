"""The files from which OpenVPN gives each client its address and its routes.

A client gets them as it connects. So a session that began before its file was last written is outdated.
"""

import os
import time
from pathlib import Path

from access import STATE, Access, User, replace
from names import Answers, to_allow

CLIENTS = STATE / "keeper/clients"
# Any change of this text rewrites every file, and so reconnects every user.
NAMED = "# Routes to names. An address that a name no longer has stays for a while, so that its return costs nothing."
MAX_NAME_ROUTES = 256


def route_to(address: str) -> str:
    return f'push "route-ipv6 {address}/128"' if ":" in address else f'push "route {address} 255.255.255.255"'


def write(access: Access, users: list[User], answers: Answers) -> dict[str, float]:
    """Returns, for each user, the time up to which a session is outdated."""
    CLIENTS.mkdir(exist_ok=True)
    changed_at = {}
    for user in users:
        addresses = to_allow(answers, user.routed_names, user.has_ipv6)
        # A route to the server's own public address would send the tunnel through itself.
        needed = [route_to(address) for address in addresses if address != access.public_address]
        path = CLIENTS / user.id
        update_client_file(path, user, needed)
        changed_at[user.id] = time_of_change(path)
    for path in CLIENTS.iterdir():
        if path.name not in changed_at:
            path.unlink()
    return changed_at


def update_client_file(path: Path, user: User, needed: list[str]) -> None:
    """Leaves alone a file that has the user's options and all the needed routes, even if it has more routes."""
    header = "\n".join([f"# {' '.join(user.routed_names)}", *user.options, NAMED, ""])
    old_text = path.read_text() if path.exists() else ""
    same_header = old_text.startswith(header)
    old_routes = old_text.removeprefix(header).splitlines() if same_header else []
    if same_header and set(needed) <= set(old_routes):
        return
    room = max(0, MAX_NAME_ROUTES - len(needed))
    spare = [line for line in old_routes if line not in needed][:room]
    replace(path, header + "".join(f"{line}\n" for line in needed + spare))
    if not old_text:
        os.utime(path, (0, 0))  # no session can be from before the first file


def time_of_change(path: Path) -> float:
    modified = path.stat().st_mtime
    now = time.time()
    if modified <= now:
        return modified
    # The clock was set back. A time in the future would make every new session look outdated.
    os.utime(path, (now, now))
    return now
