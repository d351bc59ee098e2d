"""The check that keeps a removed member, or one from before a restore, from starting."""

import io
import socket
from unittest import mock

from support import TestCase, load_program

still_member = load_program("etcd/files/still-member.py")

OWN_ID = "8e9e05c52164694d"


def metrics(members: list[str], removed: tuple[str, ...] = (), has_leader: int = 1) -> str:
    """Returns the reply of a peer. etcd keeps the series of a removed member, with the value 0."""
    values = dict.fromkeys(members, 1) | dict.fromkeys(removed, 0)
    lines = [
        "HTTP/1.0 200 OK\r\n\r",
        "# TYPE etcd_network_known_peers gauge",
        *(f'etcd_network_known_peers{{Local="b",Remote="{member}"}} {value}' for member, value in values.items()),
        f'etcd_network_peer_sent_bytes_total{{To="{OWN_ID}"}} 1',
        "# TYPE etcd_server_has_leader gauge",
        f"etcd_server_has_leader {has_leader}",
    ]
    return "\n".join(lines) + "\n"


class StillMemberTest(TestCase):
    def may_start(self, *replies: str | OSError) -> bool:
        """Runs the program with one peer for each reply."""
        peers = {f"peer-{number}": reply for number, reply in enumerate(replies)}

        def connect(address: tuple[str, int], timeout: float) -> mock.MagicMock:
            self.assertEqual(address[1], 2381)
            reply = peers[address[0]]
            if isinstance(reply, OSError):
                raise reply
            connection = mock.MagicMock()
            connection.__enter__.return_value.makefile.return_value = io.StringIO(reply)
            return connection

        self.patch(socket, "create_connection", connect)
        self.patch(still_member, "STATE", self.dir)
        (self.dir / "member-id").write_text(OWN_ID + "\n")
        (self.dir / "peers").write_text(" ".join(peers) + "\n")
        try:
            still_member.main()
        except SystemExit as stop:
            # The unit starts etcd after any other status.
            self.assertEqual(stop.code, 3)
            return False
        return True

    def test_a_member_starts(self) -> None:
        self.assertTrue(self.may_start(metrics(["b", OWN_ID, "c"])))

    def test_a_cluster_of_one_starts(self) -> None:
        self.assertTrue(self.may_start())

    def test_a_removed_member_does_not_start(self) -> None:
        self.assertFalse(self.may_start(metrics(["b", "c"], removed=(OWN_ID,))))
        self.assertIn("not starting etcd", self.printed.getvalue())

    def test_one_restored_peer_outweighs_the_old_ones(self) -> None:
        old = metrics(["b", OWN_ID])
        self.assertFalse(self.may_start(old, ConnectionRefusedError(), metrics(["f"])))

    def test_an_id_must_match_in_full(self) -> None:
        self.assertFalse(self.may_start(metrics(["b", OWN_ID[:-1]])))

    def test_any_doubt_lets_etcd_start(self) -> None:
        doubts: dict[str, str | OSError] = {
            "the peer is down": ConnectionRefusedError(),
            "the peer is silent": TimeoutError(),
            "the peer has no leader": metrics(["b", "c"], has_leader=0),
            "the peer lists no members": metrics([]),
            "another program has the port": "HTTP/1.0 404 Not Found\r\n\r\n",
        }
        for name, reply in doubts.items():
            with self.subTest(name):
                self.assertTrue(self.may_start(reply))

    def test_a_reply_that_is_cut_short_lets_a_member_start(self) -> None:
        whole = metrics(["b", OWN_ID])
        for length in range(0, len(whole), 11):
            self.assertTrue(self.may_start(whole[:length]), f"cut at {length}")
