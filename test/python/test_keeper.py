"""The keeper as a whole, tick by tick, on a clock that the test moves."""

from pathlib import Path
from unittest import mock

from keeper_support import ANN, ANN_IPV6, BOB, START, RunningKeeperTestCase, entry, keeper, routes, verdict

TARGET = "10.0.0.1"
VPC = ["10.0.0.0/16"]


class KeeperTest(RunningKeeperTestCase):
    def verdict(self, source: str) -> str:
        return verdict(self.kernel, source, TARGET)

    def status(self) -> list[str]:
        return (keeper.RUNTIME / "status").read_text().splitlines()

    def add_link(self, user_id: str, expires: int) -> Path:
        link = self.dir / "links" / user_id / f"{expires}-TOKEN.ovpn"
        link.parent.mkdir(exist_ok=True)
        link.touch()
        return link

    def test_the_first_tick_enforces_the_document(self) -> None:
        self.start(entry(allowed=VPC))
        self.assertEqual(self.verdict(ANN), "accept")
        self.assertTrue((routes.CLIENTS / "ann").exists())
        self.assertEqual(self.status(), [f"loaded {self.digest}", f"applied {self.digest}"])

    def test_nothing_changed_nothing_done(self) -> None:
        self.openvpn.clients = {"1": ("ann", START - 10)}
        self.start(entry(allowed=VPC))
        for _ in range(4):
            self.tick_after(3)
        self.assertEqual(self.load.call_count, 1)
        self.assertEqual(self.openvpn.killed, [])

    def test_a_restart_with_the_same_access_ends_no_session(self) -> None:
        self.start(entry("ann"))
        self.openvpn.clients = {"1": ("ann", START)}
        self.now += 60
        self.start(entry("ann"), entry("bob"))
        self.assertEqual(self.openvpn.killed, [])

    def test_expiry_takes_the_rules_the_session_the_file_and_the_links(self) -> None:
        self.start(entry("ann", allowed=VPC, expires=START + 60), entry("bob", allowed=VPC))
        self.log_in("1", "ann")
        self.log_in("2", "bob")
        links = [self.add_link(user_id, START + 900) for user_id in ("ann", "bob")]
        self.tick_after(59.5)
        self.assertEqual(self.verdict(ANN), "accept")
        self.assertEqual(self.openvpn.killed, [])

        self.tick_after(0.5)
        self.assertEqual([self.verdict(ANN), self.verdict(BOB)], ["refuse", "accept"])
        self.assertEqual(self.openvpn.killed, ["1"])
        self.assertEqual([path.name for path in routes.CLIENTS.iterdir()], ["bob"])
        self.assertEqual([link.exists() for link in links], [False, True])

    def test_a_cut_off_does_the_same_at_the_next_start(self) -> None:
        self.start(entry(allowed=VPC))
        self.openvpn.clients = {"1": ("ann", START)}
        link = self.add_link("ann", START + 900)
        self.cut_off("ann")
        self.start(entry(allowed=VPC))
        self.assertEqual(self.verdict(ANN), "refuse")
        self.assertEqual(self.openvpn.killed, ["1"])
        self.assertFalse((routes.CLIENTS / "ann").exists())
        self.assertFalse(link.parent.exists())

    def test_a_client_that_was_in_its_handshake_is_caught(self) -> None:
        self.start()
        self.openvpn.clients = {"1": ("ann", START)}
        self.openvpn.notify("ESTABLISHED,1")
        self.tick_after(keeper.CHECK_SECONDS - 1)
        self.assertEqual(self.openvpn.killed, ["1"])

    def test_ending_sessions_is_retried_until_openvpn_answers(self) -> None:
        self.start(entry(expires=START + 60))
        self.log_in("1")
        with mock.patch.object(keeper.Management, "send", side_effect=TimeoutError("timed out")):
            self.now += 60
            for _ in range(10):
                self.keeper.tick()
        self.assertIn("lost the connection to OpenVPN: timed out", self.printed.getvalue())
        self.tick_after(5.5)
        self.assertEqual(self.openvpn.killed, ["1"])

    def test_the_document_is_applied_only_once_every_name_was_looked_up(self) -> None:
        self.dns["wiki"] = [TARGET]
        self.start(entry(allowed_names=["wiki"], denied_names=["gone"]))
        self.assertEqual(self.status(), [f"loaded {self.digest}"])
        self.assertEqual(self.verdict(ANN), "drop")

        self.resolve(self.keeper.names, "wiki", "gone")
        self.tick_after(0.5)
        self.assertEqual(self.status(), ["unresolved gone", f"loaded {self.digest}", f"applied {self.digest}"])
        self.assertEqual(self.verdict(ANN), "accept")

    def test_a_name_that_moves_closes_its_old_address_and_reconnects_its_user(self) -> None:
        self.dns["wiki"] = [TARGET]
        self.start(entry("ann", allowed_names=["wiki"]), entry("bob"))
        self.resolve(self.keeper.names, "wiki")
        self.tick_after(0.5)
        self.log_in("1", "ann")
        self.log_in("2", "bob")
        self.dns["wiki"] = ["10.0.0.2"]
        self.resolve(self.keeper.names, "wiki")
        self.tick_after(60)
        self.assertEqual(self.verdict(ANN), "refuse")
        self.assertEqual(self.openvpn.killed, ["1"])

    def test_a_change_for_one_user_loads_only_that_users_rules(self) -> None:
        self.start(entry("ann"), entry("bob", allowed=VPC))
        self.reload(entry("ann", allowed=VPC), entry("bob", allowed=VPC))
        self.assertEqual({line.split()[4] for line in self.load.call_args.args[0].splitlines()}, {"user_ann"})
        self.assertEqual([self.verdict(ANN), self.verdict(BOB)], ["accept", "accept"])

    def test_a_flush_is_repaired_at_the_next_tick(self) -> None:
        self.start(entry())
        self.netlink.report("airlift_vpn")
        self.tick_after(0.5)
        self.tick_after(0.5)
        self.assertEqual(self.load.call_count, 2)

    def test_forwarding_that_was_switched_off_returns_at_the_next_check(self) -> None:
        self.start(entry())
        self.is_forwarding.return_value = False
        self.tick_after(keeper.CHECK_SECONDS)
        self.assertEqual(self.load.call_count, 2)

    def test_ipv6_is_forwarded_only_for_a_user_who_has_it(self) -> None:
        self.start(entry())
        self.assertFalse(self.load.call_args.args[2])
        self.start(entry("ann", addresses=[ANN, ANN_IPV6]), entry("bob"))
        self.assertTrue(self.load.call_args.args[2])

    def test_a_link_goes_when_it_expires(self) -> None:
        self.start(entry())
        links = [self.add_link("ann", START + seconds) for seconds in (10, 900)]
        self.tick_after(9)
        self.assertEqual([link.exists() for link in links], [True, True])
        self.tick_after(keeper.CHECK_SECONDS)
        self.assertEqual([link.exists() for link in links], [False, True])

    def test_a_stray_file_among_the_links_does_not_stop_the_keeper(self) -> None:
        expired = self.add_link("ann", START - 1)
        for stray in (self.dir / "links/index.html", expired.with_name("2.ovpn")):
            with self.subTest(stray.name):
                stray.touch()
                self.start(entry())
                self.assertTrue(stray.exists())
                self.assertFalse(expired.exists())
