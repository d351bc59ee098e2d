"""Ends sessions through OpenVPN's management socket."""

import socket

SOCKET = "/run/airlift-openvpn/management"


class Sessions:
    def __init__(self) -> None:
        # OpenVPN lists a session for some seconds after it was told to end.
        self.ended: set[tuple[str, str]] = set()

    def end_outdated(self, changed: dict[str, float]) -> None:
        """Ends each session of a user who is not in changed, or that began before that time."""
        with socket.socket(socket.AF_UNIX) as link:
            link.settimeout(5)
            try:
                link.connect(SOCKET)
            except (FileNotFoundError, ConnectionRefusedError):
                return  # no server, no sessions
            replies = link.makefile()
            link.sendall(b"status 2\n")
            columns: list[str] = []
            outdated = set()
            for line in replies:
                fields = line.strip().split(",")
                if fields[0] == "END":
                    break
                if fields[:2] == ["HEADER", "CLIENT_LIST"]:
                    columns = fields[1:]
                elif fields[0] == "CLIENT_LIST":
                    client = dict(zip(columns, fields, strict=False))
                    name, since = client["Common Name"], client["Connected Since (time_t)"]
                    if name != "UNDEF" and int(since) <= changed.get(name, float("inf")):
                        outdated.add((client["Client ID"], since))
            for client_id, _ in outdated - self.ended:
                link.sendall(f"client-kill {client_id}\n".encode())
                while replies.readline().startswith(">"):
                    pass
            self.ended = outdated
