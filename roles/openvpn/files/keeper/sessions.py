"""Ends sessions through OpenVPN's management socket."""

import socket
from collections.abc import Iterable

SOCKET = "/run/airlift-openvpn/management"
CONNECTED_SINCE = "Connected Since (time_t)"


class Sessions:
    def __init__(self) -> None:
        # OpenVPN lists a session for some seconds after it was told to end.
        self.ended: set[tuple[str, str]] = set()

    def end_outdated(self, changed_at: dict[str, float]) -> None:
        """Ends each session of a user who is not in changed_at, or that began no later than the user's time there."""
        with socket.socket(socket.AF_UNIX) as link:
            link.settimeout(5)
            try:
                link.connect(SOCKET)
            except (FileNotFoundError, ConnectionRefusedError):
                return  # no server, no sessions
            with link.makefile() as replies:
                link.sendall(b"status 2\n")
                clients = [client for client in read_clients(replies) if is_outdated(client, changed_at)]
                outdated = {(client["Client ID"], client[CONNECTED_SINCE]) for client in clients}
                for client_id, _ in outdated - self.ended:
                    link.sendall(f"client-kill {client_id}\n".encode())
                    # Notifications, which begin with ">", may come before the reply.
                    while replies.readline().startswith(">"):
                        pass
            self.ended = outdated


def read_clients(status: Iterable[str]) -> list[dict[str, str]]:
    """Reads the reply to "status 2", and returns each client's fields by the names of their columns."""
    columns: list[str] = []
    clients = []
    for line in status:
        fields = line.strip().split(",")
        if fields[0] == "END":
            break
        if fields[:2] == ["HEADER", "CLIENT_LIST"]:
            columns = fields[1:]
        elif fields[0] == "CLIENT_LIST":
            clients.append(dict(zip(columns, fields, strict=False)))
    return clients


def is_outdated(client: dict[str, str], changed_at: dict[str, float]) -> bool:
    user_id = client["Common Name"]
    if user_id == "UNDEF":
        return False  # its handshake has not ended
    return user_id not in changed_at or int(client[CONNECTED_SINCE]) <= changed_at[user_id]
