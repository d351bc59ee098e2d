"""The record of sessions and refused logins, which waits on the host until Airlift has read it.

It is a row of files, each named LOG-SERIES-NUMBER, with one JSON object on each line. A later line with the same id
replaces an earlier one. LOG is random, and begins each id, so Airlift can tell when a host has begun anew.
"""

import dataclasses
import json
import secrets
from dataclasses import dataclass

from access import STATE

DIRECTORY = STATE / "keeper/history"
FILE_BYTES = 4 << 20
# Refusals have files of their own, so that a flood of them pushes out no session.
FILES_KEPT = {"sessions": 16, "refusals": 2}
# Like refusals within this time are counted in one entry. Past so many entries, all further ones share one.
REFUSALS_SECONDS = 600
MOST_REFUSALS = 100


@dataclass
class Entry:
    id: str
    user: str
    source: str
    began: float
    ended: float = 0
    address: str = ""
    received: int = 0
    sent: int = 0
    # Why it ended or was refused.
    reason: str = ""
    # The number of refused logins, and so 0 for a session.
    attempts: int = 0
    # The session was alive when another device took its place.
    displaced: bool = False

    def line(self) -> str:
        return json.dumps(dataclasses.asdict(self), separators=(",", ":")) + "\n"


class History:
    def __init__(self) -> None:
        DIRECTORY.mkdir(mode=0o700, exist_ok=True)
        found = sorted(DIRECTORY.glob("*-*-*"))
        self.log = found[0].name.partition("-")[0] if found else secrets.token_hex(6)
        for series in FILES_KEPT:
            self.append(series, "\n")  # it ends a line that a crash has cut short
        self.refusals: dict[tuple[str, str, str], Entry] = {}
        self.refusals_since = 0.0
        self.recounted: dict[str, Entry] = {}

    def new_entry(self, user: str, source: str, now: float) -> Entry:
        return Entry(f"{self.log}-{secrets.token_hex(8)}", user, source, now)

    def add_session(self, entry: Entry) -> None:
        self.append("sessions", entry.line())

    def add_refusal(self, user: str, source: str, reason: str, now: float) -> None:
        if abs(now - self.refusals_since) > REFUSALS_SECONDS:
            self.refusals = {}
            self.refusals_since = now
        key = (user, source, reason)
        if key not in self.refusals and len(self.refusals) >= MOST_REFUSALS:
            key = ("", "", "too many refusals to list")
        if key not in self.refusals:
            self.refusals[key] = self.new_entry(key[0], key[1], now)
        entry = self.refusals[key]
        entry.reason = key[2]
        entry.ended = now
        entry.attempts += 1
        if entry.attempts == 1:
            self.append("refusals", entry.line())
        else:
            self.recounted[entry.id] = entry

    def write_counts(self) -> None:
        if self.recounted:
            self.append("refusals", "".join(entry.line() for entry in self.recounted.values()))
        self.recounted = {}

    def append(self, series: str, text: str) -> None:
        """A full disk costs entries, and keeps nobody from logging in."""
        try:
            files = sorted(DIRECTORY.glob(f"{self.log}-{series}-*"))
            if not files or (files[-1].stat().st_size >= FILE_BYTES and text != "\n"):
                number = int(files[-1].name.rpartition("-")[2]) + 1 if files else 1
                files.append(DIRECTORY / f"{self.log}-{series}-{number:08}")
            for old in files[: -FILES_KEPT[series]]:
                old.unlink()
            with files[-1].open("a") as file:
                file.write(text)
        except OSError as error:
            print(f"cannot write the history: {error}")
