"""The keeper's modules, with their files in a temporary directory and stand-ins for the resolver and OpenVPN."""

import ipaddress
import json
import socket
import socketserver
import threading
from typing import Any
from unittest import mock

from support import StopLoop, TestCase, load_program

access = load_program("openvpn/files/keeper/access.py")
names = load_program("openvpn/files/keeper/names.py")
routes = load_program("openvpn/files/keeper/routes.py")
rules = load_program("openvpn/files/keeper/rules.py")
sessions = load_program("openvpn/files/keeper/sessions.py")
keeper = load_program("openvpn/files/keeper/keeper.py")

PUBLIC_ADDRESS = "203.0.113.10"
ANN = "10.8.0.2"
ANN_IPV6 = "fd00::1:2"
BOB = "10.8.0.3"


def entry(user_id: str = "ann", **fields: object) -> dict[str, object]:
    """Returns one user as the access document lists it."""
    return {
        "id": user_id,
        "addresses": [ANN if user_id == "ann" else BOB],
        "expires": 0,
        "options": [],
        "allowed": [],
        "denied": [],
        "allowed_names": [],
        "denied_names": [],
        **fields,
    }


def user(user_id: str = "ann", **fields: object) -> access.User:
    return access.User(**entry(user_id, **fields))


def verdict(table: str, source: str, destination: str) -> str:
    """Follows the rendered rules as nftables would for a connection, and returns accept, refuse or drop."""
    chains: dict[str, list[list[str]]] = {"judge": []}
    for words in map(str.split, table.splitlines()):
        if words[:2] == ["add", "chain"]:
            chains[words[4]] = []
        elif words[:2] == ["add", "rule"]:
            chains[words[4]].append(words[5:])
    ends = {"saddr": ipaddress.ip_address(source), "daddr": ipaddress.ip_address(destination)}

    def action_of(rule: list[str]) -> str | None:
        match rule:
            case ["meta", "nfproto", family, *rest]:
                return action_of(rest) if family == f"ipv{ends['saddr'].version}" else None
            case ["ct", "original", family, end, network, *rest]:
                parse = {"ip": ipaddress.IPv4Network, "ip6": ipaddress.IPv6Network}[family]
                return action_of(rest) if ends[end] in parse(network) else None
            case ["goto", action] | ["accept" | "drop" as action]:
                return action
        raise AssertionError(f"unknown rule {rule}")

    chain = "judge"
    while chain in chains:
        chain = next(action for action in map(action_of, chains[chain]) if action)
    return chain


class Management(socketserver.StreamRequestHandler):
    """Speaks OpenVPN's management protocol. Like OpenVPN, it goes on listing a client that was just killed."""

    server: "FakeOpenVPN"

    def say(self, *lines: str) -> None:
        self.wfile.write("".join(f"{line}\r\n" for line in lines).encode())

    def handle(self) -> None:
        self.say(">INFO:OpenVPN Management Interface Version 5 -- type 'help' for more info")
        for line in self.rfile:
            match line.decode().split():
                case ["status", "2"]:
                    self.say(*self.server.status())
                case ["client-kill", client_id]:
                    self.server.killed.append(client_id)
                    self.say(f">CLIENT:DISCONNECT,{client_id}", "SUCCESS: client-kill command succeeded")
                case _:
                    self.say("ERROR: unknown command")


class FakeOpenVPN(socketserver.UnixStreamServer):
    def __init__(self, path: str) -> None:
        super().__init__(path, Management)
        # The common name and the time of connection, by client id.
        self.clients: dict[str, tuple[str, int]] = {}
        self.killed: list[str] = []

    def status(self) -> list[str]:
        clients = [
            f"CLIENT_LIST,{name},198.51.100.7:4000,10.8.0.9,,1,2,2030-01-01 00:00:00,{since},UNDEF,{client_id},0,none"
            for client_id, (name, since) in self.clients.items()
        ]
        header = (
            "HEADER,CLIENT_LIST,Common Name,Real Address,Virtual Address,Virtual IPv6 Address,Bytes Received,"
            "Bytes Sent,Connected Since,Connected Since (time_t),Username,Client ID,Peer ID,Data Channel Cipher"
        )
        return [
            "TITLE,OpenVPN 2.6",
            header,
            *clients,
            "HEADER,ROUTING_TABLE,Virtual Address,Common Name,Real Address,Last Ref,Last Ref (time_t)",
            "END",
        ]


class KeeperTestCase(TestCase):
    def setUp(self) -> None:
        super().setUp()
        for directory in ("keeper", "links", "run"):
            (self.dir / directory).mkdir()
        self.patch(access, "STATE", self.dir)
        self.patch(names, "CACHE", self.dir / "keeper/names.json")
        self.patch(routes, "CLIENTS", self.dir / "keeper/clients")
        self.patch(keeper, "RUNTIME", self.dir / "run")
        self.patch(sessions, "SOCKET", str(self.dir / "management"))

        # A test runs the look-ups itself, through resolve.
        self.patch(names, "threading", mock.Mock())
        self.dns: dict[str, list[str] | Exception] = {}
        self.patch(socket, "getaddrinfo", self.getaddrinfo)

    def getaddrinfo(self, name: str, *_: object, **__: object) -> list[tuple[Any, ...]]:
        answer = self.dns.get(name, socket.gaierror(socket.EAI_NONAME, "Name or service not known"))
        if isinstance(answer, Exception):
            raise answer
        return [(0, socket.SOCK_STREAM, 0, "", (address, 0)) for address in answer]

    def resolve(self, resolver: names.Names, *wanted: str) -> None:
        """Runs one round of look-ups."""
        with mock.patch.object(names, "time") as clock, self.assertRaises(StopLoop):
            clock.sleep.side_effect = StopLoop
            resolver.refresh(set(wanted))

    def publish(self, *entries: dict[str, object], document_format: int = 1) -> bytes:
        document = {"format": document_format, "public_address": PUBLIC_ADDRESS, "users": entries}
        text = json.dumps(document).encode()
        (self.dir / "access.json").write_bytes(text)
        return text

    def cut_off(self, user_id: str) -> None:
        (self.dir / "cut").mkdir(exist_ok=True)
        (self.dir / "cut" / user_id).touch()

    def start_openvpn(self) -> FakeOpenVPN:
        server = self.enterContext(FakeOpenVPN(sessions.SOCKET))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        self.addCleanup(server.shutdown)
        return server
