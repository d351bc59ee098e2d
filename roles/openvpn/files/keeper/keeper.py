"""Enforces the access that Airlift has published, even while Airlift is down.

It answers logins, and reacts to what changes without Airlift: the addresses of DNS names, and the expiry of users and
links. Airlift sends it SIGHUP after publishing a change, and OpenVPN's unit sends SIGUSR1 before it stops.
"""

import os
import select
import signal
import socket
import time

import access
import links
import routes
import rules
import table
from access import RUNTIME
from history import History
from logins import Logins
from management import Management
from names import Answers, Names
from sessions import Sessions

TICK_SECONDS = 0.5
CHECK_SECONDS = 5
WATCHDOG_SECONDS = 20


class Keeper:
    def __init__(self) -> None:
        self.names = Names()
        self.history = History()
        self.sessions = Sessions(self.history)
        self.logins = Logins(self.sessions, self.history)
        self.openvpn: Management | None = None
        self.watch = table.Watch()
        self.loaded: rules.Chains = {}
        # What the loaded rules were made from. Between reloads users leave only by expiring, so their count is enough.
        self.enforced: tuple[int, Answers] | None = None
        # This is on the monotonic clock.
        self.next_check = 0.0
        self.reload()

    def reload(self) -> None:
        self.access = access.load()
        self.names.follow(self.access.names())
        self.enforced = None

    def tick(self) -> None:
        users = self.access.admitted(time.time())
        answers = self.names.current()
        check_is_due = time.monotonic() >= self.next_check
        if self.watch.table_is_damaged():
            self.loaded = {}
        damaged = not self.loaded or (check_is_due and not table.is_forwarding())
        must_enforce = damaged or (len(users), answers) != self.enforced
        if must_enforce:
            self.enforce(users, answers)
        self.serve_logins()
        if check_is_due or must_enforce:
            self.next_check = time.monotonic() + CHECK_SECONDS
            links.remove_dead({user.id for user in users})
            self.sessions.refresh(time.time())
            self.history.write_counts()
        self.sessions.save(time.time())

    def enforce(self, users: list[access.User], answers: Answers) -> None:
        wanted = rules.render(users, answers)
        needs_ipv6 = any(user.has_ipv6 for user in users)
        commands = table.commands(self.loaded, wanted)
        table.load(commands, RUNTIME / "rules.nft", needs_ipv6)
        if commands:
            self.watch.note_load()
        self.loaded = wanted
        self.logins.follow(self.access, routes.write(self.access, users, answers))
        self.enforced = (len(users), answers)
        self.write_status(answers)

    def write_status(self, answers: Answers) -> None:
        """Airlift reads this file. The document is applied once each of its names has been looked up."""
        lines = [f"unresolved {name}\n" for name, (_, resolves) in sorted(answers.items()) if not resolves]
        lines.append(f"loaded {self.access.digest}\n")
        if answers.keys() >= self.names.wanted:
            lines.append(f"applied {self.access.digest}\n")
        access.replace(RUNTIME / "status", "".join(lines))

    def serve_logins(self) -> None:
        try:
            if self.openvpn is None:
                self.openvpn = Management()
                self.logins.catch_up(self.openvpn, time.time())
            self.logins.serve(self.openvpn, time.time())
        except (FileNotFoundError, ConnectionRefusedError):
            self.sessions.end_all()
        except OSError as error:
            self.hang_up(error)

    def wait(self, seconds: float, signals: socket.socket) -> None:
        """Answers logins for that long, or until a signal comes."""
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            if select.select([signals], [], [], 0 if self.openvpn else left)[0] or self.openvpn is None:
                return
            try:
                self.openvpn.receive(left, [signals])
                self.logins.serve(self.openvpn, time.time())
            except OSError as error:
                self.hang_up(error)

    def end_sessions(self) -> None:
        try:
            if self.openvpn is not None:
                self.logins.end_all(self.openvpn)
        except OSError as error:
            self.hang_up(error)

    def hang_up(self, cause: OSError) -> None:
        print(f"lost the connection to OpenVPN: {cause}")
        if self.openvpn is not None:
            self.openvpn.link.close()
        self.openvpn = None
        self.logins.waiting = []


def read_signals(signals: socket.socket) -> set[int]:
    try:
        return set(signals.recv(64))
    except BlockingIOError:
        return set()


def tell_systemd(message: bytes) -> None:
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.sendto(message, os.environ["NOTIFY_SOCKET"].replace("@", "\0", 1))


def main() -> None:
    signals, signal_end = socket.socketpair(type=socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
    signal.set_wakeup_fd(signal_end.fileno())
    for number in (signal.SIGHUP, signal.SIGUSR1):
        signal.signal(number, lambda *_: None)
    keeper = Keeper()
    keeper.tick()
    links.serve()
    tell_systemd(b"READY=1")
    watchdog_due = 0.0
    while True:
        if time.monotonic() >= watchdog_due:
            tell_systemd(b"WATCHDOG=1")
            watchdog_due = time.monotonic() + WATCHDOG_SECONDS
        keeper.wait(TICK_SECONDS, signals)
        received = read_signals(signals)
        if signal.SIGHUP in received:
            keeper.reload()
        keeper.tick()
        # The units wait for these files.
        if signal.SIGHUP in received:
            (RUNTIME / "reloaded").touch()
        if signal.SIGUSR1 in received:
            keeper.end_sessions()
            (RUNTIME / "sessions-ended").touch()


if __name__ == "__main__":
    main()
