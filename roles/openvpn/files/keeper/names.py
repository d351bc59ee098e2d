"""Keeps the addresses of names current, without ever making the keeper wait for a resolver."""

import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from access import STATE, replace

CACHE = STATE / "keeper/names.json"
REFRESH_SECONDS = 10

# For each name that was ever looked up: its last addresses, and whether the last look-up worked.
Answers = dict[str, tuple[list[str], bool]]


class Names:
    def __init__(self, names: set[str]) -> None:
        try:
            cache = json.loads(CACHE.read_text())
        except (OSError, ValueError):
            cache = {}
        self.answers: Answers = {name: tuple(cache[name]) for name in names & cache.keys()}
        self.saved = ""
        threading.Thread(target=self.refresh, args=(names,), daemon=True).start()

    def refresh(self, names: set[str]) -> None:
        with ThreadPoolExecutor(max_workers=16) as pool:
            while True:
                list(pool.map(self.look_up, names))
                self.save()
                time.sleep(REFRESH_SECONDS)

    def look_up(self, name: str) -> None:
        try:
            found = socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError):
            last_addresses, _ = self.answers.get(name, ([], False))
            self.answers[name] = (last_addresses, False)
            return
        # A link-local address comes with its zone, as in fe80::1%eth0.
        addresses = {str(entry[4][0]).partition("%")[0] for entry in found}
        self.answers[name] = (sorted(addresses), True)

    def save(self) -> None:
        """The cache lets a denial survive a restart while the resolver is down."""
        text = json.dumps(self.answers, sort_keys=True)
        if text == self.saved:
            return
        try:
            replace(CACHE, text)
        except OSError as error:
            print(f"cannot keep the addresses of names: {error}")
            return
        self.saved = text


def to_allow(answers: Answers, names: list[str], ipv6: bool) -> list[str]:
    """A name that does not resolve allows nothing."""
    current = [answers[name][0] for name in names if name in answers and answers[name][1]]
    return sorted({address for addresses in current for address in addresses if ipv6 or ":" not in address})


def to_deny(answers: Answers, names: list[str]) -> list[str] | None:
    """A name that no longer resolves keeps its last addresses. Returns None until each name has been looked up."""
    if not answers.keys() >= set(names):
        return None
    return sorted({address for name in names for address in answers[name][0]})
