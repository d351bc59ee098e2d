import os
import time
from unittest import mock

from keeper_support import ANN, ANN_IPV6, PUBLIC_ADDRESS, KeeperTestCase, access, routes, user

WIKI = "wiki.example"
LONG_AGO = 1000


class RoutesTest(KeeperTestCase):
    def setUp(self) -> None:
        super().setUp()
        self.users = [user(allowed_names=[WIKI], options=["ifconfig-push 10.8.0.2 255.255.255.0"])]
        self.file = routes.CLIENTS / "ann"

    def write(self, *addresses: str) -> dict[str, float]:
        published = access.Access("digest", PUBLIC_ADDRESS, self.users)
        return routes.write(published, self.users, {WIKI: (list(addresses), True)})

    def routed(self) -> list[str]:
        return [line.split()[2] for line in self.file.read_text().splitlines() if line.startswith('push "route ')]

    def test_the_file_has_the_options_and_a_route_to_each_address(self) -> None:
        self.users = [user(addresses=[ANN, ANN_IPV6], allowed_names=[WIKI], options=["one", "two"])]
        self.write("10.0.0.1", "2001:db8::1")
        lines = [line for line in self.file.read_text().splitlines() if not line.startswith("#")]
        self.assertEqual(
            lines, ["one", "two", 'push "route 10.0.0.1 255.255.255.255"', 'push "route-ipv6 2001:db8::1/128"']
        )

    def test_a_user_without_ipv6_gets_no_such_route(self) -> None:
        self.write("10.0.0.1", "2001:db8::1")
        self.assertNotIn("route-ipv6", self.file.read_text())

    def test_the_tunnel_is_never_routed_through_itself(self) -> None:
        self.write(PUBLIC_ADDRESS, "10.0.0.1")
        self.assertEqual(self.routed(), ["10.0.0.1"])

    def test_the_first_file_outdates_no_session(self) -> None:
        self.assertEqual(self.write("10.0.0.1"), {"ann": 0})

    def test_a_new_address_reconnects_only_the_users_of_that_name(self) -> None:
        self.users.append(user("bob"))
        self.write("10.0.0.1")
        changed = self.write("10.0.0.2")
        self.assertGreater(changed["ann"], LONG_AGO)
        self.assertEqual(changed["bob"], 0)

    def test_an_address_that_goes_and_returns_reconnects_nobody(self) -> None:
        self.write("10.0.0.1")
        self.write("10.0.0.2")
        os.utime(self.file, (LONG_AGO, LONG_AGO))
        for addresses in (["10.0.0.1"], [], ["10.0.0.1", "10.0.0.2"]):
            self.assertEqual(self.write(*addresses), {"ann": LONG_AGO})

    def test_the_oldest_spare_routes_go_first_and_needed_ones_never(self) -> None:
        self.patch(routes, "MAX_NAME_ROUTES", 3)
        for last in range(1, 5):
            self.write(f"10.0.0.{last}")
        self.assertEqual(self.routed(), ["10.0.0.4", "10.0.0.3", "10.0.0.2"])
        many = [f"10.0.1.{last}" for last in range(1, 6)]
        self.write(*many)
        self.assertEqual(self.routed(), many)

    def test_new_options_reconnect_the_user(self) -> None:
        self.write("10.0.0.1")
        self.users = [user(allowed_names=[WIKI], options=["other"])]
        self.assertGreater(self.write("10.0.0.1")["ann"], LONG_AGO)
        self.assertNotIn("ifconfig-push", self.file.read_text())

    def test_a_name_that_is_taken_away_loses_its_routes(self) -> None:
        self.write("10.0.0.1")
        self.users = [user(options=self.users[0].options)]
        self.assertGreater(self.write("10.0.0.1")["ann"], LONG_AGO)
        self.assertEqual(self.routed(), [])

    def test_a_user_who_is_not_admitted_has_no_file(self) -> None:
        self.write()
        self.users = [user("bob")]
        self.assertEqual(self.write(), {"bob": 0})
        self.assertEqual([path.name for path in routes.CLIENTS.iterdir()], ["bob"])

    def test_a_clock_that_is_set_back_reconnects_a_user_only_once(self) -> None:
        self.write("10.0.0.1")
        self.write("10.0.0.2")
        an_hour_ago = int(time.time()) - 3600
        clock = self.patch(routes, "time", mock.Mock())
        clock.time.return_value = an_hour_ago
        self.assertEqual(self.write("10.0.0.2"), {"ann": an_hour_ago})
        clock.time.return_value = an_hour_ago + 60
        self.assertEqual(self.write("10.0.0.2"), {"ann": an_hour_ago})
