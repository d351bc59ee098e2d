"""The keeper's modules, with their files in a temporary directory and stand-ins for the resolver and OpenVPN."""

import contextlib
import hashlib
import ipaddress
import itertools
import json
import shlex
import socket
import socketserver
import threading
from typing import Any
from unittest import mock

from support import TestCase, load_program

access = load_program("openvpn/files/keeper/access.py")
names = load_program("openvpn/files/keeper/names.py")
routes = load_program("openvpn/files/keeper/routes.py")
rules = load_program("openvpn/files/keeper/rules.py")
table = load_program("openvpn/files/keeper/table.py")
management = load_program("openvpn/files/keeper/management.py")
history = load_program("openvpn/files/keeper/history.py")
codes = load_program("openvpn/files/keeper/codes.py")
sessions = load_program("openvpn/files/keeper/sessions.py")
logins = load_program("openvpn/files/keeper/logins.py")
links = load_program("openvpn/files/keeper/links.py")
keeper = load_program("openvpn/files/keeper/keeper.py")

PUBLIC_ADDRESS = "203.0.113.10"
ANN = "10.8.0.2"
ANN_IPV6 = "fd00::1:2"
BOB = "10.8.0.3"
SOURCE = "198.51.100.7"
START = 1_000_000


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
    return access.read_user(entry(user_id, **fields))


def follow(chains: rules.Chains, source: str, destination: str, service: str = "tcp/80") -> tuple[str, int]:
    """Follows the rules as nftables would. Returns accept, refuse or drop, and the number of rules that it read."""
    ends = {"saddr": ipaddress.ip_address(source), "daddr": ipaddress.ip_address(destination)}
    protocol, _, port = service.partition("/")

    def action_of(rule: list[str]) -> str | None:
        match rule:
            case ["meta", "nfproto", family, *rest]:
                return action_of(rest) if family == f"ipv{ends['saddr'].version}" else None
            case ["ct", "original", "protocol", wanted, *rest]:
                return action_of(rest) if wanted == protocol else None
            case ["ct", "original", "proto-dst", ports, *rest]:
                first, _, last = ports.partition("-")
                return action_of(rest) if int(first) <= int(port) <= int(last or first) else None
            case ["ct", "original", family, end, network, *rest]:
                parse = {"ip": ipaddress.IPv4Network, "ip6": ipaddress.IPv6Network}[family]
                return action_of(rest) if ends[end] in parse(network) else None
            case ["goto", action] | ["accept" | "drop" as action]:
                return action
        raise AssertionError(f"unknown rule {rule}")

    chain, read = "judge", 0
    while chain in chains:
        for rule in chains[chain]:
            read += 1
            if action := action_of(rule.split()):
                chain = action
                break
        else:
            raise AssertionError(f"{chain} has no verdict")
    return chain, read


def verdict(chains: rules.Chains, source: str, destination: str, service: str = "tcp/80") -> str:
    return follow(chains, source, destination, service)[0]


def run_commands(chains: rules.Chains, commands: str) -> None:
    """Changes the chains as nft would, and refuses what the kernel would."""
    for words in map(str.split, commands.splitlines()):
        match words:
            case ["delete", "table", *_]:
                chains.clear()
            case ["add", "chain", _, _, name]:
                chains.setdefault(name, [])
            case ["flush", "chain", _, _, name]:
                chains[name].clear()
            case ["add", "rule", _, _, name, *rule]:
                assert rule[-2:-1] != ["goto"] or rule[-1] in chains or rule[-1] == "refuse", rule
                chains[name].append(" ".join(rule))
            case ["delete", "chain", _, _, name]:
                assert not any(rule.endswith(f"goto {name}") for each in chains.values() for rule in each), name
                del chains[name]


class Handler(socketserver.StreamRequestHandler):
    """Speaks OpenVPN's management protocol. Like OpenVPN, it goes on listing a client that was just killed."""

    server: "FakeOpenVPN"

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):
            self.answer()

    def answer(self) -> None:
        self.wfile.write(b">INFO:OpenVPN Management Interface Version 5 -- type 'help' for more info\r\n")
        lines = (line.decode().strip() for line in self.rfile)
        for line in lines:
            match shlex.split(line):
                case ["log", "on"]:
                    self.server.link = self.connection
                case ["status", "2"]:
                    self.server.say(*self.server.status())
                    continue
                case ["client-kill", client_id, message] if message.startswith("RESTART,[P]:"):
                    self.server.killed.append(client_id)
                case ["client-kill", client_id, message] if message.startswith("HALT,"):
                    self.server.halted.append(client_id)
                case ["client-auth", client_id, _]:
                    self.server.admitted[client_id] = list(itertools.takewhile(lambda each: each != "END", lines))
                case ["client-deny", client_id, _, reason, _]:
                    self.server.denied[client_id] = reason
            self.server.say("SUCCESS: the command succeeded")


class FakeOpenVPN(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, path: str) -> None:
        super().__init__(path, Handler)
        self.link: socket.socket | None = None
        # The common name and the time of connection, by client id.
        self.clients: dict[str, tuple[str, int]] = {}
        self.received: dict[str, int] = {}
        self.in_handshake: set[str] = set()
        self.killed: list[str] = []
        self.halted: list[str] = []
        self.admitted: dict[str, list[str]] = {}
        self.denied: dict[str, str] = {}

    def say(self, *lines: str) -> None:
        self.link.sendall("".join(f"{line}\r\n" for line in lines).encode())

    def notify(self, event: str, **env: object) -> None:
        self.say(f">CLIENT:{event}", *(f">CLIENT:ENV,{name}={value}" for name, value in env.items()), ">CLIENT:ENV,END")

    def status(self) -> list[str]:
        clients = []
        for client_id, (name, since) in self.clients.items():
            address = "" if client_id in self.in_handshake else ANN if name == "ann" else BOB
            traffic = f"{self.received.get(client_id, 1)},2"
            times = f"2030-01-01 00:00:00,{since}"
            clients.append(f"CLIENT_LIST,{name},{SOURCE}:4000,{address},,{traffic},{times},UNDEF,{client_id},0,none")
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
        self.patch(management, "SOCKET", str(self.dir / "management"))
        self.patch(history, "DIRECTORY", self.dir / "keeper/history")
        self.patch(codes, "FILE", self.dir / "keeper/codes.json")
        self.patch(sessions, "SAVED", self.dir / "keeper/sessions.json")
        self.patch(sessions, "CURRENT", self.dir / "run/sessions")
        self.patch(sessions, "STATUS", self.dir / "run/openvpn-status")
        self.patch(links, "DIRECTORY", self.dir / "links")
        self.patch(links, "SOCKET", self.dir / "run/links")

        # A test runs the look-ups itself, through resolve.
        self.patch(names, "threading", mock.MagicMock())
        self.dns: dict[str, list[str] | Exception] = {}
        self.patch(socket, "getaddrinfo", self.getaddrinfo)

    def getaddrinfo(self, name: str, *_: object, **__: object) -> list[tuple[Any, ...]]:
        answer = self.dns.get(name, socket.gaierror(socket.EAI_NONAME, "Name or service not known"))
        if isinstance(answer, Exception):
            raise answer
        return [(0, socket.SOCK_STREAM, 0, "", (address, 0)) for address in answer]

    def resolve(self, resolver: names.Names, *wanted: str) -> None:
        """Runs one round of look-ups."""
        resolver.look_up_all(set(wanted))

    def publish(self, *entries: dict[str, object], document_format: int = 1, **more: object) -> bytes:
        document = {"format": document_format, "public_address": PUBLIC_ADDRESS, "users": entries, **more}
        text = json.dumps(document).encode()
        (self.dir / "access.json").write_bytes(text)
        return text

    def entries(self, series: str) -> list[dict[str, Any]]:
        """Returns the history as Airlift reads it: the last line of each id."""
        lines = "".join(path.read_text() for path in sorted(history.DIRECTORY.glob(f"*-{series}-*"))).splitlines()
        return list({each["id"]: each for each in map(json.loads, filter(None, lines))}.values())

    def cut_off(self, user_id: str) -> None:
        (self.dir / "cut").mkdir(exist_ok=True)
        (self.dir / "cut" / user_id).touch()

    def start_openvpn(self) -> FakeOpenVPN:
        server = self.enterContext(FakeOpenVPN(management.SOCKET))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        self.addCleanup(server.shutdown)
        return server


class RunningKeeperTestCase(KeeperTestCase):
    """Has the whole keeper, on a clock that the test moves."""

    def setUp(self) -> None:
        super().setUp()
        self.now: float = START
        clock = mock.Mock(time=lambda: self.now, monotonic=lambda: self.now - START)
        self.patch(keeper, "time", clock)
        self.patch(links, "time", clock)
        self.netlink = self.fake_netlink(table)
        self.patch(table, "subprocess", mock.Mock()).run.return_value.stdout = b"goto judge"
        self.is_forwarding = self.patch(table, "is_forwarding", mock.Mock(return_value=True))
        self.kernel: rules.Chains = {}
        self.load = self.patch(table, "load", mock.Mock(side_effect=self.run_nft))
        self.openvpn = self.start_openvpn()
        self.keeper = None
        self.addCleanup(self.stop)

    def run_nft(self, commands: str, *_: object) -> None:
        run_commands(self.kernel, commands)
        if commands:
            self.netlink.report("airlift_vpn")

    def stop(self) -> None:
        if self.keeper and self.keeper.openvpn:
            self.keeper.openvpn.link.close()

    def start(self, *entries: dict[str, object], **more: object) -> None:
        self.stop()
        self.digest = hashlib.sha256(self.publish(*entries, **more)).hexdigest()
        self.keeper = keeper.Keeper()
        self.tick_after(0)

    def reload(self, *entries: dict[str, object], **more: object) -> None:
        self.publish(*entries, **more)
        self.keeper.reload()
        self.tick_after(0)

    def tick_after(self, seconds: float) -> None:
        self.now += seconds
        self.exchange()
        self.keeper.tick()
        self.exchange()

    def exchange(self) -> None:
        """A reply to the keeper shows that each side has read all that the other had sent."""
        if self.keeper.openvpn:
            self.keeper.openvpn.clients()

    def log_in(self, client_id: str, name: str = "ann", **env: object) -> bool:
        """Returns whether the client was let in at once."""
        self.openvpn.clients[client_id] = (name, int(self.now))
        self.openvpn.notify(f"CONNECT,{client_id},1", **{"common_name": name, "untrusted_ip": SOURCE, **env})
        self.tick_after(0)
        if client_id in self.openvpn.admitted:
            self.openvpn.notify(f"ESTABLISHED,{client_id}")
            self.tick_after(0)
        return client_id in self.openvpn.admitted

    def log_out(self, client_id: str, received: int = 1) -> None:
        del self.openvpn.clients[client_id]
        self.openvpn.notify(f"DISCONNECT,{client_id}", bytes_received=received, bytes_sent=20)
        self.tick_after(0)
