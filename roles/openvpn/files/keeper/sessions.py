"""The sessions that are open, kept in step with OpenVPN and across restarts of the keeper."""

import contextlib
import dataclasses
import json
from dataclasses import dataclass
from pathlib import Path

from access import RUNTIME, STATE, read_json, try_replace
from history import Entry, History
from management import Client, Event, read_clients

SAVED = STATE / "keeper/sessions.json"
# Airlift reads the open sessions' bytes here.
CURRENT = RUNTIME / "sessions"
# OpenVPN rewrites this every five seconds. Asking it instead would put a line in its log each time.
STATUS = Path("/run/airlift-openvpn/status")
SAVE_SECONDS = 60
STOPPED = "the server stopped"


@dataclass
class Session:
    entry: Entry
    serial: str = ""
    has_code: bool = False
    established: bool = False
    # When more bytes were last seen to have come.
    heard_at: float = 0
    # It was told to end, though OpenVPN keeps it for some seconds.
    ending: bool = False
    # The bytes that had come when another login took its place. Any more show that its device was still there.
    evicted_at_bytes: int | None = None


class Sessions:
    def __init__(self, history: History) -> None:
        self.history = history
        # By OpenVPN's client id.
        self.open = {
            key: Session(**value | {"entry": Entry(**value["entry"])}) for key, value in read_json(SAVED).items()
        }
        self.changed = False
        self.saved_at = 0.0

    def of(self, user_id: str) -> dict[str, Session]:
        """Returns those that hold one of the user's addresses."""
        return {key: each for key, each in self.open.items() if each.entry.user == user_id and not each.ending}

    def begin(self, client_id: str, session: Session) -> None:
        self.open[client_id] = session
        self.changed = True

    def establish(self, client_id: str) -> None:
        session = self.open[client_id]
        if not session.established:
            session.established = True
            self.changed = True
            self.history.add_session(session.entry)

    def end(self, client_id: str, reason: str, now: float) -> None:
        session = self.open.pop(client_id)
        self.changed = True
        entry = session.entry
        entry.ended = max(now, entry.began)
        entry.reason = entry.reason or reason
        if session.evicted_at_bytes is not None and entry.received > session.evicted_at_bytes:
            entry.displaced = True
            entry.reason = "displaced by another device"
        if session.established:
            self.history.add_session(entry)

    def disconnect(self, event: Event, now: float) -> None:
        if event.client_id not in self.open:
            return
        entry = self.open[event.client_id].entry
        entry.received = int(event.env.get("bytes_received", entry.received))
        entry.sent = int(event.env.get("bytes_sent", entry.sent))
        self.end(event.client_id, "disconnected", now)

    def end_all(self) -> None:
        for client_id, session in list(self.open.items()):
            self.end(client_id, STOPPED, session.heard_at)

    def adopt(self, clients: list[Client], now: float) -> list[Client]:
        """Catches up with what happened while the keeper was not listening. Returns the logins that it has missed."""
        listed = {client.id: client for client in clients}
        for client_id, session in list(self.open.items()):
            if client_id not in listed or not is_same(session, listed[client_id]):
                self.end(client_id, "disconnected", session.heard_at)
        for client in clients:
            if client.address and client.id not in self.open:
                entry = self.history.new_entry(client.user, client.source, client.since)
                entry.address = client.address
                self.begin(client.id, Session(entry))
            if client.address:
                self.establish(client.id)
        self.count(clients, now)
        return [client for client in clients if client.id not in self.open]

    def count(self, clients: list[Client], now: float) -> None:
        for client in clients:
            session = self.open.get(client.id)
            if session is None or session.entry.user != client.user:
                continue
            if client.received > session.entry.received:
                session.entry.received = client.received
                session.heard_at = now
            session.entry.sent = max(session.entry.sent, client.sent)

    def refresh(self, now: float) -> None:
        with contextlib.suppress(OSError):  # OpenVPN may not be running
            self.count(read_clients(STATUS.read_text(errors="replace").splitlines()), now)
        established = [session for session in self.open.values() if session.established]
        try_replace(CURRENT, "".join(session.entry.line() for session in established))
        if self.open and abs(now - self.saved_at) > SAVE_SECONDS:
            self.changed = True

    def save(self, now: float) -> None:
        if self.changed:
            try_replace(SAVED, json.dumps({key: dataclasses.asdict(each) for key, each in self.open.items()}))
            self.changed = False
            self.saved_at = now


def is_same(session: Session, client: Client) -> bool:
    """A server that has restarted gives out the same client ids again, to clients that came later."""
    return session.entry.user == client.user and client.since <= session.entry.began
