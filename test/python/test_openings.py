"""Where openings go in a host's own tables. The lab tests load the results into real firewalls."""

from support import TestCase, load_program

host = load_program("host_firewall/files/openings.d/host.py")
firewalld = load_program("host_firewall/files/openings.d/firewalld.py")
iptables = load_program("host_firewall/files/openings.d/iptables.py")
nftables = load_program("host_firewall/files/openings.d/nftables.py")

WANTED = host.Wanted([host.Opening("tcp", "10.20.0.0/16", 2379)], [])
SSH = "-p tcp -m tcp --dport 22 -j ACCEPT"
OURS = "-s 10.20.0.0/16 -p tcp -m tcp --dport 2379 -m comment --comment managed-by-airlift -j ACCEPT"


def table_of(policy: str, *lines: str, has_own_policies: bool = True) -> object:
    listing = "\n".join([f"-P INPUT {policy}", "-P FORWARD ACCEPT", "-N sub", "-N ufw-input", *lines])
    return iptables.Iptables(WANTED, "iptables", listing, True, has_own_policies).table


class IptablesTest(TestCase):
    def assert_places(self, want: list[tuple[str, int | None]], policy: str, *lines: str) -> None:
        self.assertEqual([place for place, _ in table_of(policy, *lines).plan(WANTED)], want)

    def test_a_host_that_denies_nothing_by_default_gets_no_rule(self) -> None:
        self.assert_places([], "ACCEPT", "-A INPUT -s 10.20.1.66/32 -j DROP", "-A INPUT -p udp -j DROP")
        self.assert_places([], "ACCEPT", "-A INPUT -m conntrack --ctstate INVALID -j DROP")

    def test_an_opening_comes_after_each_explicit_denial(self) -> None:
        banned = '-A INPUT -s 10.20.1.66/32 -m comment --comment "-j ACCEPT no" -j DROP'
        self.assert_places([("INPUT", None)], "DROP", f"-A INPUT {SSH}", banned)
        self.assert_places([("INPUT", 3)], "ACCEPT", f"-A INPUT {SSH}", banned, "-A INPUT -j REJECT")

    def test_jumps_that_sort_traffic_are_followed(self) -> None:
        allow_list = (f"-A sub {SSH}", "-A sub -j LOG", "-A sub -j DROP")
        for match in ("", "-i eth0 ", "-p tcp ", "-s 10.0.0.0/8 ", "-m conntrack --ctstate NEW "):
            self.assert_places([("sub", 3)], "ACCEPT", f"-A INPUT {match}-j sub", *allow_list)
        for match in ("-s 10.20.1.66/32", "-p tcp -m tcp --dport 2379", "-p udp", "! -s 10.0.0.0/8"):
            self.assert_places([], "ACCEPT", f"-A INPUT {match} -j sub", *allow_list)

    def test_a_chain_that_only_refuses_or_limits_is_not_opened(self) -> None:
        self.assert_places([("INPUT", 2)], "ACCEPT", f"-A INPUT {SSH}", "-A INPUT -j sub", "-A sub -j DROP")
        limiting = ("-A sub -m limit --limit 5/sec -j RETURN", "-A sub -j DROP")
        self.assert_places([("INPUT", None)], "DROP", "-A INPUT -p tcp -j sub", *limiting)

    def test_a_goto_falls_to_the_policy(self) -> None:
        self.assert_places([("sub", None)], "DROP", "-A INPUT -g sub", f"-A sub {SSH}")

    def test_the_policy_of_ufw_is_left_to_ufw(self) -> None:
        table = table_of("DROP", "-A INPUT -j ufw-input", "-A ufw-input -j DROP", has_own_policies=False)
        self.assertEqual(table.plan(WANTED), [])

    def test_only_a_rule_in_its_place_is_intact(self) -> None:
        ours, rest = f"-A INPUT {OURS}", "-A INPUT -j DROP"
        self.assertTrue(table_of("ACCEPT", f"-A INPUT {SSH}", ours, rest).is_intact(WANTED))
        for lines in ([rest], [rest, ours], [ours, ours, rest], [ours]):
            self.assertFalse(table_of("ACCEPT", *lines).is_intact(WANTED), lines)


def match(left: object, right: object, operator: str = "==") -> dict[str, object]:
    return {"match": {"left": left, "op": operator, "right": right}}


class NftablesTest(TestCase):
    def places(self, *rules: list[dict[str, object]]) -> list[tuple[str, int | None]]:
        items = [{"chain": {"name": "input", "type": "filter", "hook": "input", "policy": "accept"}}]
        items += [{"rule": {"chain": "input", "handle": 10 + n, "expr": rule}} for n, rule in enumerate(rules)]
        return [place for place, _ in nftables.Nftables(WANTED, "inet", "own", items).table.plan(WANTED)]

    def test_refusals_that_single_nothing_out(self) -> None:
        for conditions in (
            [],
            [{"counter": None}, {"log": {"prefix": "x"}}],
            [{"limit": {"rate": 5, "per": "second"}}],
            [match({"meta": {"key": "l4proto"}}, 6)],
            [match({"ct": {"key": "state"}}, "new", "in")],
            [match({"meta": {"key": "pkttype"}}, "host")],
        ):
            self.assertEqual(self.places([*conditions, {"drop": None}]), [("input", 10)], conditions)

    def test_refusals_that_stay(self) -> None:
        for condition in (
            match({"payload": {"protocol": "tcp", "field": "dport"}}, 2379),
            match({"payload": {"protocol": "ip", "field": "saddr"}}, "@banned"),
            match({"meta": {"key": "nfproto"}}, "ipv6"),
            match({"meta": {"key": "iifname"}}, "eth1"),
            {"limit": {"rate": 5, "per": "second", "inv": True}},
            {"xt": {"type": "match", "name": "recent"}},
        ):
            self.assertEqual(self.places([condition, {"drop": None}]), [], condition)


class FirewalldTest(TestCase):
    def in_state(self, state: str) -> object:
        self.patch(firewalld, "CONFIG_DIR", self.dir)
        self.patch(firewalld, "attempt", lambda *_: f"{state}\n")
        return firewalld.Firewalld(WANTED)

    def test_it_is_the_firewall_of_the_host_from_its_start(self) -> None:
        for state in ("start-pre", "start", "start-post", "running", "reload"):
            self.assertTrue(self.in_state(state).denies_by_default(), state)
        for state in ("dead", "failed", "auto-restart", "stop-sigterm"):
            self.assertFalse(self.in_state(state).denies_by_default(), state)

    def test_it_is_not_asked_while_it_starts(self) -> None:
        self.patch(firewalld, "run", lambda *command: self.fail(f"ran {command}"))
        self.assertEqual(self.in_state("start").lacking(), [])
