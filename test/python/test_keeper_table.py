import errno
import random
import subprocess
from unittest import mock

from keeper_support import KeeperTestCase, rules, run_commands, table, user


class CommandsTest(KeeperTestCase):
    def test_any_change_leaves_the_table_that_a_new_load_would(self) -> None:
        chance = random.Random(1)
        kernel: rules.Chains = {}
        loaded: rules.Chains = {}
        for _ in range(100):
            numbers = chance.sample(range(2, 600), chance.randrange(20))
            users = [
                user(f"u{i}", addresses=[f"10.8.{n >> 8}.{n & 255}"], allowed=[f"10.0.{chance.randrange(2)}.0/24"])
                for i, n in enumerate(numbers)
            ]
            wanted = rules.render(users, {})
            run_commands(kernel, table.commands(loaded, wanted))
            self.assertEqual(kernel, wanted)
            self.assertEqual(table.commands(wanted, wanted), "")
            loaded = wanted


class LoadTest(KeeperTestCase):
    SETTINGS = (
        ("ipv4/ip_forward", "0"),
        ("ipv6/conf/all/forwarding", "0"),
        ("ipv6/conf/eth0/accept_ra", "1"),
        ("ipv6/conf/eth1/accept_ra", "0"),
    )

    def setUp(self) -> None:
        super().setUp()
        self.sysctl = self.patch(table, "NET_SYSCTL", self.dir / "net")
        for name, value in self.SETTINGS:
            (self.sysctl / name).parent.mkdir(parents=True)
            (self.sysctl / name).write_text(value + "\n")
        self.nft = self.patch(subprocess, "run", mock.Mock())

    def settings(self) -> list[str]:
        return [(self.sysctl / name).read_text().strip() for name, _ in self.SETTINGS]

    def test_ipv6_is_left_alone_unless_a_user_has_it(self) -> None:
        self.assertFalse(table.is_forwarding())
        table.load("the table", self.dir / "rules.nft", False)
        self.assertEqual(self.nft.call_args.args[0][-1].read_text(), "the table")
        self.assertEqual(self.settings(), ["1", "0", "1", "0"])
        self.assertTrue(table.is_forwarding())

    def test_an_ipv6_router_keeps_the_advertisements_that_it_accepted(self) -> None:
        table.load("the table", self.dir / "rules.nft", True)
        self.assertEqual(self.settings(), ["1", "1", "2", "0"])

    def test_the_host_does_not_forward_without_the_rules(self) -> None:
        def refuse(command: list[str], check: bool) -> None:
            if check:
                raise subprocess.CalledProcessError(1, command)

        self.nft.side_effect = refuse
        with self.assertRaises(subprocess.CalledProcessError):
            table.load("the table", self.dir / "rules.nft", True)
        self.assertEqual(self.settings(), ["0", "0", "1", "0"])


class WatchTest(KeeperTestCase):
    def setUp(self) -> None:
        super().setUp()
        self.netlink = self.fake_netlink(table)
        self.listing = self.patch(subprocess, "run", mock.Mock()).return_value
        self.listing.stdout = b'iifname "airlift0" goto judge'
        self.watch = table.Watch()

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


class OthersTest(KeeperTestCase):
    def test_a_host_forwards_for_others_only_in_a_family_in_which_it_did_before(self) -> None:
        self.patch(table, "RUNTIME", self.dir)
        (self.dir / "ip_forward").write_text("0\n")
        self.assertNotIn("nfproto", table.commands({}, {}))
        (self.dir / "ip_forward").write_text("1\n")
        self.assertIn("meta nfproto ipv4 accept", table.commands({}, {}))
        self.assertNotIn("meta nfproto ipv6 accept", table.commands({}, {}))
