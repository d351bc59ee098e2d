"""The download links. nginx passes a request on only if its link exists and has not expired.

A link is the file USER/EXPIRY-TOKEN.ovpn, with the expiry in Unix time. It holds a JSON object with the profile,
its file name and its page, or only the profile if it is from before links had pages.
"""

import contextlib
import json
import re
import shutil
import socketserver
import threading
import time
from http.server import BaseHTTPRequestHandler
from typing import Any

from access import RUNTIME, STATE

DIRECTORY = STATE / "links"
SOCKET = RUNTIME / "links"
NAME = re.compile(r"([0-9]+)-.*\.ovpn")
REQUEST = re.compile(r"/([0-9a-z]{26}/[0-9]+-[0-9A-Z]+\.ovpn)(?:\?(.*))?")
PAGE_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'none'"


class Handler(BaseHTTPRequestHandler):
    timeout = 10

    def handle(self) -> None:
        # A traceback would put the link in the journal.
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        request = REQUEST.fullmatch(self.path)
        if request is None:
            self.send_error(404)
            return
        try:
            self.serve(request[1], asks_for_file=request[2] == "download")
        except FileNotFoundError:
            self.send_error(404)
        except OSError as error:
            print(f"cannot serve a link: {error.strerror}")

    def do_HEAD(self) -> None:
        self.do_GET()

    def serve(self, name: str, asks_for_file: bool) -> None:
        path = DIRECTORY / name
        link = read_link(path.read_text(encoding="utf-8"))
        # A chat program fetches a link to preview it, which must not use up its one download.
        prefers_page = link["once"] or "text/html" in self.headers.get("Accept", "")
        if link["page"] and prefers_page and not asks_for_file:
            self.reply(
                link["page"], {"Content-Type": "text/html; charset=utf-8", "Content-Security-Policy": PAGE_POLICY}
            )
            return
        if link["once"] and self.command == "GET":
            path.unlink()  # of two requests at once, one fails here
        headers = {"Content-Type": "application/x-openvpn-profile", "Content-Disposition": link["disposition"]}
        self.reply(link["profile"], headers)

    def reply(self, text: str, headers: dict[str, str]) -> None:
        body = text.encode()
        self.send_response(200)
        for name, value in headers.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """A link is a secret, so no request is logged."""


def read_link(text: str) -> dict[str, Any]:
    if text.startswith("{"):
        return dict(json.loads(text))
    return {"profile": text, "page": "", "once": False, "disposition": 'attachment; filename="vpn.ovpn"'}


def serve() -> socketserver.UnixStreamServer:
    SOCKET.unlink(missing_ok=True)
    server = socketserver.UnixStreamServer(str(SOCKET), Handler)
    SOCKET.chmod(0o666)  # whoever knows a link may have it
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def remove_dead(admitted: set[str]) -> None:
    """Removes the links that have expired, and all those of a user who is not admitted."""
    for directory in DIRECTORY.iterdir():
        if not directory.is_dir():
            continue
        if directory.name not in admitted:
            shutil.rmtree(directory, ignore_errors=True)
            continue
        for link in directory.glob("*.ovpn"):
            name = NAME.fullmatch(link.name)
            if name and int(name[1]) < time.time():
                link.unlink(missing_ok=True)
