import errno
import subprocess
from unittest import mock

from keeper_support import ANN, ANN_IPV6, BOB, KeeperTestCase, rules, user, verdict


class RenderTest(KeeperTestCase):
    def test_everything_is_refused_by_default(self) -> None:
        self.assertEqual(verdict(rules.render([], {}), ANN, "10.0.0.1"), "refuse")
        self.assertEqual(verdict(rules.render([user()], {}), ANN, "10.0.0.1"), "refuse")

    def test_each_user_has_only_their_own_access(self) -> None:
        table = rules.render([user("ann", allowed=["10.0.1.0/24"]), user("bob", allowed=["10.0.2.0/24"])], {})
        self.assertEqual(verdict(table, ANN, "10.0.1.9"), "accept")
        self.assertEqual(verdict(table, ANN, "10.0.2.9"), "refuse")
        self.assertEqual(verdict(table, BOB, "10.0.1.9"), "refuse")
        self.assertEqual(verdict(table, BOB, "10.0.2.9"), "accept")
        self.assertEqual(verdict(table, "10.8.0.4", "10.0.1.9"), "refuse")

    def test_a_denial_wins_whether_it_is_wider_or_narrower(self) -> None:
        ann = user(allowed=["10.0.0.0/16", "10.1.1.1/32"], denied=["10.0.5.0/24", "10.1.0.0/16"])
        table = rules.render([ann], {})
        self.assertEqual(verdict(table, ANN, "10.0.4.1"), "accept")
        self.assertEqual(verdict(table, ANN, "10.0.5.1"), "refuse")
        self.assertEqual(verdict(table, ANN, "10.1.1.1"), "refuse")

    def test_a_default_route_covers_only_its_own_family(self) -> None:
        for allowed, ipv4, ipv6 in (("0.0.0.0/0", "accept", "refuse"), ("::/0", "refuse", "accept")):
            table = rules.render([user(addresses=[ANN, ANN_IPV6], allowed=[allowed])], {})
            self.assertEqual(verdict(table, ANN, "192.0.2.1"), ipv4)
            self.assertEqual(verdict(table, ANN_IPV6, "2001:db8::1"), ipv6)

    def test_an_allowed_name_counts_while_it_resolves(self) -> None:
        ann = user(addresses=[ANN, ANN_IPV6], allowed_names=["wiki"])
        for resolves, want in ((True, "accept"), (False, "refuse")):
            table = rules.render([ann], {"wiki": (["10.0.0.1", "2001:db8::1"], resolves)})
            self.assertEqual(verdict(table, ANN, "10.0.0.1"), want)
            self.assertEqual(verdict(table, ANN_IPV6, "2001:db8::1"), want)
            self.assertEqual(verdict(table, ANN, "10.0.0.2"), "refuse")

    def test_an_allowed_name_does_not_open_a_denied_range(self) -> None:
        table = rules.render([user(allowed_names=["wiki"], denied=["10.8.0.0/24"])], {"wiki": ([BOB], True)})
        self.assertEqual(verdict(table, ANN, BOB), "refuse")

    def test_a_denied_name_counts_even_when_it_no_longer_resolves(self) -> None:
        table = rules.render([user(allowed=["0.0.0.0/0"], denied_names=["hr"])], {"hr": (["10.0.0.1"], False)})
        self.assertEqual(verdict(table, ANN, "10.0.0.1"), "refuse")
        self.assertEqual(verdict(table, ANN, "10.0.0.2"), "accept")

    def test_only_a_user_whose_denied_name_is_not_yet_known_has_to_wait(self) -> None:
        users = [user("ann", allowed=["0.0.0.0/0"], denied_names=["hr"]), user("bob", allowed=["0.0.0.0/0"])]
        table = rules.render(users, {})
        self.assertEqual(verdict(table, ANN, "10.0.0.2"), "drop")
        self.assertEqual(verdict(table, BOB, "10.0.0.2"), "accept")


class LoadTest(KeeperTestCase):
    SETTINGS = (
        ("ipv4/ip_forward", "0"),
        ("ipv6/conf/all/forwarding", "0"),
        ("ipv6/conf/eth0/accept_ra", "1"),
        ("ipv6/conf/eth1/accept_ra", "0"),
    )

    def setUp(self) -> None:
        super().setUp()
        self.sysctl = self.patch(rules, "NET_SYSCTL", self.dir / "net")
        for name, value in self.SETTINGS:
            (self.sysctl / name).parent.mkdir(parents=True)
            (self.sysctl / name).write_text(value + "\n")
        self.nft = self.patch(subprocess, "run", mock.Mock())

    def settings(self) -> list[str]:
        return [(self.sysctl / name).read_text().strip() for name, _ in self.SETTINGS]

    def test_ipv6_is_left_alone_unless_a_user_has_it(self) -> None:
        self.assertFalse(rules.is_forwarding())
        rules.load("the table", self.dir / "rules.nft", False)
        self.assertEqual(self.nft.call_args.args[0][-1].read_text(), "the table")
        self.assertEqual(self.settings(), ["1", "0", "1", "0"])
        self.assertTrue(rules.is_forwarding())

    def test_an_ipv6_router_keeps_the_advertisements_that_it_accepted(self) -> None:
        rules.load("the table", self.dir / "rules.nft", True)
        self.assertEqual(self.settings(), ["1", "1", "2", "0"])

    def test_the_host_does_not_forward_without_the_rules(self) -> None:
        def refuse(command: list[str], check: bool) -> None:
            if check:
                raise subprocess.CalledProcessError(1, command)

        self.nft.side_effect = refuse
        with self.assertRaises(subprocess.CalledProcessError):
            rules.load("the table", self.dir / "rules.nft", True)
        self.assertEqual(self.settings(), ["0", "0", "1", "0"])


class WatchTest(KeeperTestCase):
    def setUp(self) -> None:
        super().setUp()
        self.netlink = self.fake_netlink(rules)
        self.listing = self.patch(subprocess, "run", mock.Mock()).return_value
        self.listing.stdout = b'iifname "airlift0" goto judge'
        self.watch = rules.Watch()

    def test_other_tables_are_ignored(self) -> None:
        self.netlink.report("filter")
        self.netlink.report("airlift_vpn2")
        self.assertFalse(self.watch.table_is_damaged())

    def test_damage_is_remembered_until_the_next_load(self) -> None:
        self.netlink.report("airlift_vpn")
        self.netlink.report("filter")
        self.assertTrue(self.watch.table_is_damaged())
        self.assertTrue(self.watch.table_is_damaged())
        self.netlink.report("airlift_vpn")
        self.watch.note_load()
        self.assertFalse(self.watch.table_is_damaged())

    def test_lost_reports_count_as_damage(self) -> None:
        self.netlink.waiting.append(OSError(errno.ENOBUFS, "No buffer space available"))
        self.assertTrue(self.watch.table_is_damaged())

    def test_a_flush_just_after_the_load_is_noticed(self) -> None:
        self.netlink.report("airlift_vpn")
        self.listing.stdout = b""
        self.watch.note_load()
        self.assertTrue(self.watch.table_is_damaged())
