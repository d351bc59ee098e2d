"""What all the tests share: loading the programs from roles/, and stand-ins for the kernel and the clock."""

import contextlib
import importlib.util
import io
import sys
import tempfile
import unittest
from pathlib import Path
from types import ModuleType
from typing import TypeVar
from unittest import mock

# Byte-code under roles/ would be embedded in the binary.
sys.dont_write_bytecode = True

ROLES = Path(__file__).resolve().parents[2] / "roles"

T = TypeVar("T")


def load_program(path: str) -> ModuleType:
    """Imports a file under roles/ as Python would run it: its directory is on the import path."""
    file = ROLES / path
    if file.stem in sys.modules:
        return sys.modules[file.stem]
    sys.path.insert(0, str(file.parent))
    spec = importlib.util.spec_from_file_location(file.stem, file)
    assert spec is not None
    assert spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    sys.modules[file.stem] = module
    spec.loader.exec_module(module)
    return module


class StopLoop(Exception):
    """Raised by a stand-in to get out of a loop that never ends."""


class FakeNetlink:
    """Stands in for the socket on which the kernel reports changes in nftables."""

    def __init__(self) -> None:
        self.waiting: list[bytes | OSError] = []

    def report(self, table: str) -> None:
        self.waiting.append(b"\x01\x00" + table.encode() + b"\0")

    def bind(self, address: object) -> None:
        pass

    def recv(self, size: int) -> bytes:
        if not self.waiting:
            raise BlockingIOError
        message = self.waiting.pop(0)
        if isinstance(message, OSError):
            raise message
        return message


class TestCase(unittest.TestCase):
    """Gives each test an empty directory, and collects what the program prints."""

    def setUp(self) -> None:
        self.dir = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.printed = self.enterContext(contextlib.redirect_stdout(io.StringIO()))

    def patch(self, target: object, name: str, value: T) -> T:
        self.enterContext(mock.patch.object(target, name, value))
        return value

    def fake_netlink(self, module: ModuleType) -> FakeNetlink:
        netlink = FakeNetlink()
        self.patch(module, "socket", mock.MagicMock()).socket.return_value = netlink
        return netlink
