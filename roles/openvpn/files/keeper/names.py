"""Keeps the addresses of names current, without ever making the keeper wait for a resolver."""

import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from access import STATE, read_json, try_replace

CACHE = STATE / "keeper/names.json"
REFRESH_SECONDS = 10

# For each name that was ever looked up: its last addresses, and whether the last look-up worked.
Answers = dict[str, tuple[list[str], bool]]


class Names:
    def __init__(self) -> None:
        self.wanted: set[str] = set()
        self.answers: Answers = {name: tuple(answer) for name, answer in read_json(CACHE).items()}
        self.saved = ""
        self.saving = threading.Lock()
        threading.Thread(target=self.refresh, daemon=True).start()

    def follow(self, names: set[str]) -> None:
        """New names get a thread of their own, so that they wait for no slow old one."""
        new = names - self.wanted
        self.wanted = names
        for name in self.answers.copy().keys() - names:
            del self.answers[name]
        if new:
            threading.Thread(target=self.look_up_all, args=(new,), daemon=True).start()

    def current(self) -> Answers:
        return {name: answer for name, answer in self.answers.copy().items() if name in self.wanted}

    def refresh(self) -> None:
        while True:
            time.sleep(REFRESH_SECONDS)
            self.look_up_all(self.wanted)

    def look_up_all(self, names: set[str]) -> None:
        with ThreadPoolExecutor(max_workers=16) as pool:
            list(pool.map(self.look_up, names))
        self.save()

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
        with self.saving:
            text = json.dumps(self.current(), sort_keys=True)
            if text != self.saved and try_replace(CACHE, text):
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
