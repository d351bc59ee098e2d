import http.client
import json
import socket

from keeper_support import KeeperTestCase, links

PATH = "/01k3v5x7z9b1d3f5h7k9m1p3r5/99-TOKEN.ovpn"
BROWSER = "text/html,*/*"


class LinksTest(KeeperTestCase):
    def setUp(self) -> None:
        super().setUp()
        server = self.enterContext(links.serve())
        self.addCleanup(server.shutdown)
        self.file = links.DIRECTORY / PATH[1:]
        self.file.parent.mkdir()

    def place(self, once: bool) -> None:
        self.file.write_text(
            json.dumps({"profile": "client", "page": "pägé", "once": once, "disposition": "attachment"})
        )

    def fetch(self, path: str = PATH, accept: str = "*/*", method: str = "GET") -> str | int:
        connection = http.client.HTTPConnection("keeper")
        connection.sock = self.enterContext(socket.socket(socket.AF_UNIX))
        connection.sock.connect(str(links.SOCKET))
        connection.request(method, path, headers={"Accept": accept})
        with connection.getresponse() as reply:
            return reply.read().decode() if reply.status == 200 else reply.status

    def test_a_browser_gets_the_page_and_any_other_client_the_profile(self) -> None:
        self.place(once=False)
        found = [self.fetch(accept=BROWSER), self.fetch(PATH + "?download", BROWSER), self.fetch(), self.fetch()]
        self.assertEqual(found, ["pägé", "client", "client", "client"])

    def test_a_preview_does_not_use_up_the_one_download(self) -> None:
        self.place(once=True)
        self.assertEqual([self.fetch(), self.fetch(PATH + "?download", method="HEAD")], ["pägé", ""])
        self.assertEqual(
            [self.fetch(PATH + "?download"), self.fetch(PATH + "?download"), self.fetch()], ["client", 404, 404]
        )

    def test_a_link_from_before_there_were_pages_still_works(self) -> None:
        self.file.write_text("client")
        self.assertEqual(self.fetch(accept=BROWSER), "client")

    def test_no_other_file_is_served(self) -> None:
        self.place(once=False)
        (self.dir / "totp.json").write_text("secret")
        for path in ("/../totp.json", PATH + "/../../../totp.json", PATH.rpartition("/")[0] + "/"):
            self.assertEqual(self.fetch(path), 404, path)
