"""Joins standard input and output to a TCP address, for an sshd that forbids forwarding.

Usage: relay.py HOST PORT. The first byte of output is "+", once the connection is open.
"""

import contextlib
import os
import socket
import sys
import threading

CHUNK = 65536


def send_input(peer: socket.socket) -> None:
    with contextlib.suppress(OSError):
        for data in iter(lambda: os.read(0, CHUNK), b""):
            peer.sendall(data)
        peer.shutdown(socket.SHUT_RDWR)


def main() -> None:
    try:
        peer = socket.create_connection((sys.argv[1], int(sys.argv[2])), timeout=10)
    except OSError as error:
        sys.exit(str(error))
    peer.settimeout(None)
    peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    threading.Thread(target=send_input, args=(peer,), daemon=True).start()
    data = b"+"
    with contextlib.suppress(OSError):
        while data:
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()
            data = peer.recv(CHUNK)


if __name__ == "__main__":
    main()
