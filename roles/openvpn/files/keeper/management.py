"""The connection to OpenVPN's management interface."""

import re
import select
import socket
import time
from collections.abc import Iterable
from dataclasses import dataclass, field

SOCKET = "/run/airlift-openvpn/management"
REPLY_SECONDS = 5
# OpenVPN tells of a certificate that it turns away only in its log.
VERIFY_ERROR = re.compile(r">LOG:\d+,\w*,(?:\S*?[/:])?([\d.]+):\d+ VERIFY ERROR: depth=0, error=([\w -]+): (.*)")


@dataclass
class Event:
    """The kind is CONNECT, REAUTH, ESTABLISHED or DISCONNECT, as OpenVPN names them, or REJECTED."""

    kind: str
    client_id: str = ""
    key_id: str = ""
    env: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Client:
    """One line of OpenVPN's list of clients."""

    id: str
    user: str
    source: str
    # It is empty until the handshake has ended.
    address: str
    since: int
    received: int
    sent: int


class Management:
    """Each method raises OSError if the connection fails. None blocks on a write, since OpenVPN may be writing too."""

    def __init__(self) -> None:
        self.link = socket.socket(socket.AF_UNIX)
        try:
            self.link.settimeout(REPLY_SECONDS)
            self.link.connect(SOCKET)
        except OSError:
            self.link.close()
            raise
        self.link.setblocking(False)
        self.unsent = b"log on\n"
        self.unread = b""
        self.events: list[Event] = []
        self.incomplete = Event("")
        self.listing: list[str] = []

    def send(self, *lines: str) -> None:
        self.unsent += "".join(f"{line}\n" for line in lines).encode()
        self.flush()

    def flush(self) -> None:
        try:
            while self.unsent:
                self.unsent = self.unsent[self.link.send(self.unsent) :]
        except BlockingIOError:
            pass

    def receive(self, seconds: float, wake: Iterable[socket.socket] = ()) -> None:
        """Waits at most that long for anything to read, here or on the other sockets."""
        select.select([self.link, *wake], [self.link] if self.unsent else [], [], seconds)
        self.flush()
        try:
            data = self.link.recv(1 << 20)
        except BlockingIOError:
            return
        if not data:
            raise ConnectionResetError("OpenVPN has closed the connection")
        *lines, self.unread = (self.unread + data).split(b"\r\n")
        for line in lines:
            self.read_line(line.decode(errors="replace"))

    def read_line(self, line: str) -> None:
        if line == ">CLIENT:ENV,END":
            self.events.append(self.incomplete)
        elif line.startswith(">CLIENT:ENV,"):
            name, _, value = line.removeprefix(">CLIENT:ENV,").partition("=")
            self.incomplete.env[name] = value
        elif line.startswith(">CLIENT:"):
            kind, client_id, key_id, *_ = [*line.removeprefix(">CLIENT:").split(","), "", ""]
            self.incomplete = Event(kind, client_id, key_id)
        elif line.startswith(("HEADER,CLIENT_LIST,", "CLIENT_LIST,")) or line == "END":
            self.listing.append(line)
        elif rejected := VERIFY_ERROR.match(line):
            env = {"untrusted_ip": rejected[1], "error": rejected[2], "subject": rejected[3]}
            self.events.append(Event("REJECTED", env=env))

    def take_events(self) -> list[Event]:
        events, self.events = self.events, []
        return events

    def clients(self) -> list[Client]:
        self.listing = []
        self.send("status 2")
        deadline = time.monotonic() + REPLY_SECONDS
        while "END" not in self.listing[-1:]:
            if time.monotonic() > deadline:
                raise TimeoutError("OpenVPN does not answer")
            self.receive(REPLY_SECONDS)
        return read_clients(self.listing)

    def admit(self, login: Event, options: list[str]) -> None:
        self.send(f"client-auth {login.client_id} {login.key_id}", *options, "END")

    def deny(self, login: Event, reason: str, advice: str) -> None:
        self.send(f'client-deny {login.client_id} {login.key_id} "{reason}" "{advice}"')

    def restart_client(self, client_id: str, reason: str) -> None:
        """Without the flag P, OpenVPN 3 drops its token and asks for a code."""
        self.send(f'client-kill {client_id} "RESTART,[P]:{reason}"')

    def halt_client(self, client_id: str, advice: str) -> None:
        self.send(f'client-kill {client_id} "HALT,{advice}"')


def read_clients(status: Iterable[str]) -> list[Client]:
    """Reads version 2 of OpenVPN's status. It leaves out a line that was read while it was being written."""
    columns: list[str] = []
    clients = []
    for line in status:
        fields = line.strip().split(",")
        if fields[:2] == ["HEADER", "CLIENT_LIST"]:
            columns = fields[1:]
        elif fields[0] == "CLIENT_LIST" and len(fields) == len(columns):
            try:
                clients.append(read_client(dict(zip(columns, fields, strict=True))))
            except (KeyError, ValueError):
                continue
    return clients


def read_client(row: dict[str, str]) -> Client:
    return Client(
        id=row["Client ID"],
        user=row["Common Name"],
        # OpenVPN 2.7 puts the protocol in front.
        source=row["Real Address"].rpartition(":")[0].rpartition(":")[2],
        address=row["Virtual Address"],
        since=int(row["Connected Since (time_t)"]),
        received=int(row["Bytes Received"]),
        sent=int(row["Bytes Sent"]),
    )
