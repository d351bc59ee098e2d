from keeper_support import ANN, ANN_IPV6, BOB, KeeperTestCase, follow, rules, user, verdict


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


def service(target: str, protocol: str, *ports: str) -> dict[str, object]:
    return {"network" if "/" in target else "name": target, "protocol": protocol, "ports": list(ports)}


class ServicesTest(KeeperTestCase):
    def verdicts(self, chains: rules.Chains, destination: str, *services: str) -> list[str]:
        return [verdict(chains, ANN_IPV6 if ":" in destination else ANN, destination, each) for each in services]

    def test_a_service_opens_its_ports_and_nothing_else(self) -> None:
        table = rules.render([user(allowed_services=[service("10.0.0.1/32", "tcp", "443", "8000-8100")])], {})
        self.assertEqual(self.verdicts(table, "10.0.0.1", "tcp/443", "tcp/8000", "tcp/8100"), ["accept"] * 3)
        self.assertEqual(self.verdicts(table, "10.0.0.1", "tcp/22", "tcp/8101", "udp/443", "icmp"), ["refuse"] * 4)
        self.assertEqual(self.verdicts(table, "10.0.0.2", "tcp/443"), ["refuse"])

    def test_a_denial_wins_in_either_form(self) -> None:
        ann = user(
            allowed=["10.0.0.0/24"],
            denied=["10.1.0.0/24"],
            allowed_services=[service("10.0.0.0/8", "tcp", "22")],
            denied_services=[service("10.0.0.1/32", "tcp", "22"), service("hr", "udp")],
        )
        table = rules.render([ann], {"hr": (["10.0.0.1"], False)})
        self.assertEqual(self.verdicts(table, "10.0.0.1", "tcp/22", "udp/9", "tcp/23"), ["refuse", "refuse", "accept"])
        self.assertEqual(self.verdicts(table, "10.1.0.1", "tcp/22"), ["refuse"])
        self.assertEqual(self.verdicts(rules.render([ann], {}), "10.0.0.2", "tcp/23"), ["drop"])

    def test_a_name_gives_each_family_its_own_icmp(self) -> None:
        ann = user(addresses=[ANN, ANN_IPV6], allowed_services=[service("wiki", "icmp")])
        table = rules.render([ann], {"wiki": (["10.0.0.1", "2001:db8::1"], True)})
        self.assertEqual(self.verdicts(table, "10.0.0.1", "icmp", "tcp/80"), ["accept", "refuse"])
        self.assertEqual(self.verdicts(table, "2001:db8::1", "icmpv6", "tcp/80"), ["accept", "refuse"])

    def test_an_exception_in_a_guarded_range_opens_no_other_port(self) -> None:
        exceptions = [service("169.254.169.254/32", "udp", "53")]
        table = rules.render([user(allowed=["0.0.0.0/0"], guarded=["169.254.0.0/16"], exceptions=exceptions)], {})
        self.assertEqual(self.verdicts(table, "169.254.169.254", "udp/53", "tcp/80"), ["accept", "refuse"])


class TreeTest(KeeperTestCase):
    def test_each_of_4000_users_is_found_within_the_same_number_of_rules(self) -> None:
        addresses = [f"10.8.{n >> 8}.{n & 255}" for n in range(2, 4002)]
        users = [user(f"u{n}", addresses=[each], allowed=[f"{each}/32"]) for n, each in enumerate(addresses)]
        table = rules.render(users, {})
        for address in addresses[::7] + addresses[-1:]:
            found, read = follow(table, address, address)
            self.assertEqual(found, "accept", address)
            self.assertLessEqual(read, 4 * len(rules.LEVELS) + 2)
        self.assertEqual(verdict(table, "10.8.15.200", "10.8.15.200"), "refuse")

    def test_each_device_has_the_users_access(self) -> None:
        second = {"addresses": ["10.8.3.9", "fd00::1:309"], "options": []}
        ann = user(addresses=[ANN, ANN_IPV6], allowed=["10.0.0.0/8", "fd20::/64"], more_devices=[second])
        table = rules.render([ann], {})
        self.assertEqual(verdict(table, "10.8.3.9", "10.0.0.1"), "accept")
        self.assertEqual(verdict(table, "fd00::1:309", "fd20::1"), "accept")
