"""Prints the last raft index that an etcd member knows to be committed. The argument is its data directory.

It reads the write-ahead log, so the member may be stopped or lack a quorum. Every file of the log repeats raft's
state near its start, so the last file is enough.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

RECORD_TYPE, RECORD_DATA = 1, 3
STATE_TYPE = 3
STATE_COMMIT = 3
# A record begins with its type, which spares parsing the entries.
STATE_PREFIX = bytes([RECORD_TYPE << 3, STATE_TYPE])


def records(log: Path) -> Iterator[bytes]:
    """Each has eight bytes before it: seven of length, and one that counts the padding after it."""
    size = log.stat().st_size
    with log.open("rb") as file:
        while True:
            header = file.read(8)
            length = int.from_bytes(header[:7], "little")
            if length == 0 or file.tell() + length > size:
                return
            yield file.read(length)
            file.read(header[7] & 7)


def varint(data: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while True:
        byte = data[at]
        value |= (byte & 0x7F) << shift
        at += 1
        shift += 7
        if byte < 0x80:
            return value, at


def fields(message: bytes) -> tuple[dict[int, int], dict[int, bytes]]:
    """Returns the numbers and the strings of a protobuf message, each by field."""
    numbers: dict[int, int] = {}
    strings: dict[int, bytes] = {}
    at = 0
    while at < len(message):
        key, at = varint(message, at)
        value, at = varint(message, at)
        if key & 7 == 0:
            numbers[key >> 3] = value
        else:
            strings[key >> 3] = message[at : at + value]
            at += value
    return numbers, strings


def commit_index(log: Path) -> int:
    states = [record for record in records(log) if record.startswith(STATE_PREFIX)]
    # A power cut can leave the last one torn.
    for record in reversed(states):
        try:
            _, strings = fields(record)
            numbers, _ = fields(strings[RECORD_DATA])
            if 0 not in numbers and numbers[STATE_COMMIT] > 0:
                return numbers[STATE_COMMIT]
        except (IndexError, KeyError):
            continue
    return 0


print(commit_index(max(Path(sys.argv[1]).glob("member/wal/*.wal"))))
