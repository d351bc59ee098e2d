"""Which sessions end, and what the history says of them."""

import os
import socket

from keeper_support import (
    ANN,
    SOURCE,
    START,
    RunningKeeperTestCase,
    entry,
    history,
    keeper,
    management,
    routes,
    sessions,
)

LEAVER = "01k3v5x7z9b1d3f5h7k9m1p3r5"


class EndingTest(RunningKeeperTestCase):
    def test_only_sessions_from_before_the_change_are_ended(self) -> None:
        self.start(entry("ann"), entry("bob"))
        os.utime(routes.CLIENTS / "ann", (100.5, 100.5))
        self.openvpn.clients = {"1": ("ann", 99), "2": ("ann", 100), "3": ("ann", 101), "4": ("bob", 50)}
        self.start(entry("ann"), entry("bob"))
        # OpenVPN gives whole seconds, so a session from the second of the change may have the old routes.
        self.assertCountEqual(self.openvpn.killed, ["1", "2"])

    def test_every_session_of_a_user_who_is_not_admitted_is_ended(self) -> None:
        self.openvpn.clients = {"1": ("ann", 1), "2": ("ann", 2**31), "3": ("bob", 1)}
        self.start(entry("bob"))
        self.assertCountEqual(self.openvpn.killed, ["1", "2"])

    def test_a_client_in_its_handshake_is_judged_once_it_has_a_name(self) -> None:
        self.openvpn.clients = {"1": ("UNDEF", 5)}
        self.openvpn.in_handshake = {"1"}
        self.start()
        self.assertEqual(self.openvpn.killed, [])
        self.assertFalse(self.log_in("1"))
        self.assertEqual(self.openvpn.denied, {"1": "user has no access"})

    def test_a_login_that_the_keeper_missed_begins_anew(self) -> None:
        self.openvpn.clients = {"1": ("ann", 5)}
        self.openvpn.in_handshake = {"1"}
        self.start(entry())
        self.assertEqual(self.openvpn.killed, ["1"])

    def test_a_session_is_ended_once_though_it_stays_listed(self) -> None:
        self.openvpn.clients = {"1": ("ann", 5)}
        self.start()
        self.reload()
        self.assertEqual(self.openvpn.killed, ["1"])

    def test_an_id_that_a_restarted_server_uses_again_is_a_new_session(self) -> None:
        for since in (5, 6):
            self.openvpn.clients = {"1": ("ann", since)}
            self.start()
        self.assertEqual(self.openvpn.killed, ["1", "1"])

    def test_a_server_that_is_not_running_has_no_sessions(self) -> None:
        self.start(entry())
        self.log_in("1")
        self.patch(management, "SOCKET", str(self.dir / "absent"))
        self.start(entry())
        with socket.socket(socket.AF_UNIX) as left_behind:
            left_behind.bind(management.SOCKET)
        self.tick_after(1)
        self.assertEqual([each["reason"] for each in self.entries("sessions")], ["the server stopped"])

    def test_a_server_that_is_about_to_stop_has_its_clients_come_back(self) -> None:
        self.start(entry())
        self.log_in("1")
        self.keeper.end_sessions()
        self.assertEqual(self.openvpn.killed, ["1"])
        self.log_out("1")
        self.assertEqual([each["reason"] for each in self.entries("sessions")], ["the server stopped"])

    def test_a_rekey_ends_and_refuses_the_former_certificate(self) -> None:
        self.start(entry())
        self.log_in("1", tls_serial_0="11")
        self.reload(entry(serials=["12"]))
        self.assertEqual(self.openvpn.killed, ["1"])
        self.assertFalse(self.log_in("2", tls_serial_0="11"))
        self.assertTrue(self.log_in("3", tls_serial_0="12"))


class HistoryTest(RunningKeeperTestCase):
    def test_a_session_is_one_entry_across_a_restart_of_the_keeper(self) -> None:
        self.start(entry())
        self.log_in("1")
        self.assertEqual([each["ended"] for each in self.entries("sessions")], [0])
        self.now += 100
        self.start(entry())
        self.log_out("1", received=5000)
        (found,) = self.entries("sessions")
        wanted = {"user": "ann", "source": SOURCE, "address": ANN, "began": START, "ended": START + 100}
        self.assertEqual(found, found | wanted | {"received": 5000, "sent": 20, "reason": "disconnected"})

    def test_a_session_that_a_power_cut_ended_has_its_last_known_bytes_and_time(self) -> None:
        self.start(entry())
        self.log_in("1")
        self.openvpn.received["1"] = 700
        sessions.STATUS.write_text("\n".join(self.openvpn.status()))
        self.tick_after(sessions.SAVE_SECONDS + 1)
        self.assertIn('"received":700', sessions.CURRENT.read_text())
        heard = self.now
        self.openvpn.clients = {}
        self.now += 3600
        self.start(entry())
        self.assertEqual([(each["received"], each["ended"]) for each in self.entries("sessions")], [(700, heard)])

    def reject(self, error: str, subject: str, source: str = SOURCE) -> None:
        self.openvpn.say(f">LOG:1,N,{source}:4000 VERIFY ERROR: depth=0, error={error}: {subject}, serial=5")

    def test_like_refusals_are_counted_and_a_forged_name_is_nobodys(self) -> None:
        self.start()
        for _ in range(3):
            self.reject("certificate revoked", f"CN={LEAVER}")
        self.reject("self-signed certificate", f"CN={LEAVER}")
        self.tick_after(keeper.CHECK_SECONDS)
        found = [(each["user"], each["source"], each["reason"], each["attempts"]) for each in self.entries("refusals")]
        self.assertEqual(
            found, [(LEAVER, SOURCE, "certificate revoked", 3), ("", SOURCE, "self-signed certificate", 1)]
        )

    def test_a_flood_of_refusals_is_bounded_and_pushes_out_no_session(self) -> None:
        self.patch(history, "FILE_BYTES", 4096)
        self.start(entry())
        self.log_in("1")
        for n in range(250):
            self.reject("certificate revoked", f"CN={LEAVER}", f"192.0.2.{n}")
        self.tick_after(keeper.CHECK_SECONDS)
        self.assertEqual(self.entries("refusals")[-1]["attempts"], 250 - history.MOST_REFUSALS)
        self.assertEqual(len(list(history.DIRECTORY.glob("*-refusals-*"))), history.FILES_KEPT["refusals"])
        self.assertEqual(len(self.entries("sessions")), 1)

    def test_a_disk_that_takes_nothing_keeps_nobody_out(self) -> None:
        self.start(entry())
        self.patch(history, "DIRECTORY", self.dir / "absent")
        self.patch(sessions, "SAVED", self.dir / "absent/sessions.json")
        self.assertTrue(self.log_in("1"))
        self.assertIn("cannot write the history", self.printed.getvalue())
