"""Enforces the access that Airlift has published, even while Airlift is down.

It reacts to what changes without Airlift: the addresses of DNS names, and the expiry of users and links.
Airlift restarts it after publishing a change.
"""

import os
import re
import shutil
import socket
import time
from pathlib import Path

import access
import routes
import rules
from names import Answers, Names
from sessions import Sessions

RUNTIME = Path("/run/airlift-vpn-keeper")
TICK_SECONDS = 0.5
CHECK_SECONDS = 5
# A download link is the file EXPIRY-TOKEN.ovpn, with the expiry in Unix time.
LINK_NAME = re.compile(r"([0-9]+)-.*\.ovpn")


class Keeper:
    def __init__(self) -> None:
        self.access = access.load()
        self.wanted_names = {name for user in self.access.users for name in user.allowed_names + user.denied_names}
        self.names = Names(self.wanted_names)
        self.sessions = Sessions()
        self.watch = rules.Watch()
        # What the loaded rules were made from. Users leave only by expiring, so their count identifies them.
        self.enforced: tuple[int, Answers] | None = None
        # For each admitted user, the Unix time up to which a session is outdated.
        self.changed_at: dict[str, float] = {}
        # These two are on the monotonic clock.
        self.end_sessions_until = 0.0
        self.next_check = 0.0

    def tick(self) -> None:
        users = self.access.admitted(time.time())
        answers = dict(self.names.answers)
        now = time.monotonic()
        check_is_due = now >= self.next_check
        damaged = self.watch.table_is_damaged() or (check_is_due and not rules.is_forwarding())
        must_reload = damaged or (len(users), answers) != self.enforced
        if must_reload:
            self.enforce(users, answers)
            # OpenVPN does not list a client in the middle of its handshake, so one look is not enough.
            self.end_sessions_until = now + CHECK_SECONDS
        if check_is_due or must_reload:
            self.next_check = now + CHECK_SECONDS
            remove_dead_links(set(self.changed_at))
        if now <= self.end_sessions_until:
            self.end_outdated_sessions(now)

    def enforce(self, users: list[access.User], answers: Answers) -> None:
        needs_ipv6 = any(user.has_ipv6 for user in users)
        rules.load(rules.render(users, answers), RUNTIME / "rules.nft", needs_ipv6)
        self.watch.note_load()
        self.changed_at = routes.write(self.access, users, answers)
        self.enforced = (len(users), answers)
        self.write_status(answers)

    def write_status(self, answers: Answers) -> None:
        """Airlift reads this file. The document is applied once each of its names has been looked up."""
        lines = [f"unresolved {name}\n" for name, (_, resolves) in sorted(answers.items()) if not resolves]
        lines.append(f"loaded {self.access.digest}\n")
        if answers.keys() >= self.wanted_names:
            lines.append(f"applied {self.access.digest}\n")
        access.replace(RUNTIME / "status", "".join(lines))

    def end_outdated_sessions(self, now: float) -> None:
        try:
            self.sessions.end_outdated(self.changed_at)
        except OSError as error:
            print(f"cannot end sessions yet: {error}")
            self.end_sessions_until = now + 2 * CHECK_SECONDS


def remove_dead_links(admitted: set[str]) -> None:
    """Removes the download links that have expired, and all those of a user who is not admitted."""
    for directory in (access.STATE / "links").iterdir():
        if not directory.is_dir():
            continue
        if directory.name not in admitted:
            shutil.rmtree(directory)
            continue
        for link in directory.glob("*.ovpn"):
            name = LINK_NAME.fullmatch(link.name)
            if name and int(name[1]) < time.time():
                link.unlink()


def main() -> None:
    keeper = Keeper()
    keeper.tick()
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.sendto(b"READY=1", os.environ["NOTIFY_SOCKET"].replace("@", "\0", 1))
    while True:
        time.sleep(TICK_SECONDS)
        keeper.tick()


if __name__ == "__main__":
    main()
