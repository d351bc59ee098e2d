import socket

from keeper_support import KeeperTestCase, sessions


class SessionsTest(KeeperTestCase):
    def setUp(self) -> None:
        super().setUp()
        self.sessions = sessions.Sessions()

    def test_only_sessions_from_before_the_change_are_ended(self) -> None:
        openvpn = self.start_openvpn()
        openvpn.clients = {"1": ("ann", 99), "2": ("ann", 100), "3": ("ann", 101), "4": ("bob", 50)}
        self.sessions.end_outdated({"ann": 100.5, "bob": 0})
        # OpenVPN gives whole seconds, so a session from the second of the change may have the old routes.
        self.assertCountEqual(openvpn.killed, ["1", "2"])

    def test_every_session_of_a_user_who_is_not_admitted_is_ended(self) -> None:
        openvpn = self.start_openvpn()
        openvpn.clients = {"1": ("ann", 1), "2": ("ann", 2**40), "3": ("bob", 1)}
        self.sessions.end_outdated({"bob": 0})
        self.assertCountEqual(openvpn.killed, ["1", "2"])

    def test_a_client_in_its_handshake_is_judged_once_it_has_a_name(self) -> None:
        openvpn = self.start_openvpn()
        openvpn.clients = {"1": ("UNDEF", 5)}
        self.sessions.end_outdated({})
        self.assertEqual(openvpn.killed, [])
        openvpn.clients = {"1": ("ann", 5)}
        self.sessions.end_outdated({})
        self.assertEqual(openvpn.killed, ["1"])

    def test_a_session_is_ended_once_though_it_stays_listed(self) -> None:
        openvpn = self.start_openvpn()
        openvpn.clients = {"1": ("ann", 5)}
        self.sessions.end_outdated({})
        self.sessions.end_outdated({})
        self.assertEqual(openvpn.killed, ["1"])

    def test_an_id_that_a_restarted_server_uses_again_is_a_new_session(self) -> None:
        openvpn = self.start_openvpn()
        for since in (5, 6):
            openvpn.clients = {"1": ("ann", since)}
            self.sessions.end_outdated({})
        self.assertEqual(openvpn.killed, ["1", "1"])

    def test_a_server_that_is_not_running_has_no_sessions(self) -> None:
        self.sessions.end_outdated({})
        with socket.socket(socket.AF_UNIX) as left_behind:
            left_behind.bind(sessions.SOCKET)
        self.sessions.end_outdated({})
        self.assertEqual(self.sessions.ended, set())
