"""Enforces the access that Airlift has published, also while Airlift is away.

It follows what changes by itself: the addresses of names, and the time. Airlift restarts it after
each change of its own.
"""

import os
import shutil
import socket
import time
from pathlib import Path

import access
import routes
import rules
from names import Names
from sessions import Sessions

RUNTIME = Path("/run/airlift-vpn-keeper")
TICK_SECONDS = 0.5
CHECK_SECONDS = 5


class Keeper:
    def __init__(self) -> None:
        self.access = access.load()
        self.wanted = {name for user in self.access.users for name in user.allowed_names + user.denied_names}
        self.names = Names(self.wanted)
        self.sessions = Sessions()
        self.enforced: object = None
        self.watch = rules.Watch()
        self.changed: dict[str, float] = {}
        self.sweep_until = self.next_check = 0.0

    def tick(self) -> None:
        users, answers, now = self.access.admitted(time.time()), dict(self.names.answers), time.monotonic()
        check = now >= self.next_check
        damaged = self.watch.table_is_damaged() or (check and not rules.is_forwarding())
        if damaged or (len(users), answers) != self.enforced:
            rules.load(rules.render(users, answers), RUNTIME / "rules.nft", any(user.has_ipv6 for user in users))
            self.watch.note_load()
            self.changed = routes.write(self.access, users, answers)
            self.enforced = (len(users), answers)
            # A client in the middle of its handshake is not listed yet, so the sweep is repeated.
            self.sweep_until, check = now + CHECK_SECONDS, True
            lines = [f"unresolved {name}\n" for name, (_, resolves) in sorted(answers.items()) if not resolves]
            lines.append(f"loaded {self.access.digest}\n")
            if answers.keys() >= self.wanted:
                lines.append(f"applied {self.access.digest}\n")
            access.replace(RUNTIME / "status", "".join(lines))
        if check:
            self.next_check = now + CHECK_SECONDS
            remove_dead_links(set(self.changed))
        if now <= self.sweep_until:
            try:
                self.sessions.end_outdated(self.changed)
            except OSError as error:
                print(f"cannot end sessions yet: {error}")
                self.sweep_until = now + 2 * CHECK_SECONDS


def remove_dead_links(admitted: set[str]) -> None:
    for directory in (access.STATE / "links").iterdir():
        if directory.name not in admitted:
            shutil.rmtree(directory)
        for link in directory.glob("[0-9]*.ovpn"):
            if int(link.name.partition("-")[0]) < time.time():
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
