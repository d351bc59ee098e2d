"""Devices, codes and the options that depend on the client."""

import base64
import json

from keeper_support import RunningKeeperTestCase, codes, entry, logins

# That of RFC 6238's examples.
KEY = b"12345678901234567890"
SECOND = {"addresses": ["10.8.0.9"], "options": ["ifconfig-push 10.8.0.9 255.255.255.0"]}


class DevicesTest(RunningKeeperTestCase):
    def reasons(self) -> list[tuple[str, bool]]:
        return [(each["reason"], each["displaced"]) for each in self.entries("sessions") if each["ended"]]

    def test_a_device_that_comes_back_is_no_conflict(self) -> None:
        self.start(entry())
        self.log_in("1")
        self.now += 1
        self.assertTrue(self.log_in("2"))
        self.log_out("1")
        self.assertEqual(self.reasons(), [("replaced by a new login", False)])

    def test_a_device_that_answers_its_eviction_was_displaced(self) -> None:
        self.start(entry())
        self.log_in("1")
        self.openvpn.received["1"] = 900
        self.now += 1
        self.assertTrue(self.log_in("2"))
        self.assertEqual((self.openvpn.halted, self.openvpn.killed), (["1"], []))
        self.log_out("1", received=950)
        self.assertEqual(self.reasons(), [("displaced by another device", True)])

    def two_devices_and_a_third(self) -> None:
        self.start(entry(more_devices=[SECOND]))
        self.log_in("1")
        self.now += 1
        self.log_in("2")
        self.assertEqual(self.openvpn.admitted, {"1": [], "2": SECOND["options"]})
        self.now += 1
        self.assertFalse(self.log_in("3"), "either may be dead")

    def test_the_dead_one_of_two_devices_makes_room(self) -> None:
        self.two_devices_and_a_third()
        for _ in range(logins.SILENT_SECONDS + 1):
            self.openvpn.received["1"] = int(self.now)
            self.tick_after(1)
        self.assertEqual(self.openvpn.halted, ["2"])
        self.assertEqual(self.openvpn.admitted["3"], SECOND["options"])

    def test_of_two_live_devices_the_older_makes_room(self) -> None:
        self.two_devices_and_a_third()
        self.openvpn.received = {"1": 50, "2": 50}
        self.tick_after(1)
        self.assertEqual(self.openvpn.halted, ["1"])
        self.assertEqual(self.openvpn.admitted["3"], [])

    def test_a_user_who_is_cut_off_while_waiting_is_refused(self) -> None:
        self.two_devices_and_a_third()
        self.reload()
        self.assertIn("3", self.openvpn.denied)

    def test_fewer_devices_end_only_the_sessions_that_lose_their_address(self) -> None:
        self.two_devices_and_a_third()
        self.log_out("3")
        self.reload(entry())
        self.assertEqual(self.openvpn.killed, ["2"])

    def test_only_the_openvpn_program_on_linux_does_without_the_placeholder(self) -> None:
        self.start(entry(ipv6_placeholder="placeholder"))
        program = {"IV_GUI_VER": logins.PROFILE_MARK, "IV_VER": "2.6.14", "IV_PLAT": "linux"}
        others = ({"IV_GUI_VER": ""}, {"IV_VER": "3.10"}, {"IV_PLAT": "win"})
        for n, env in enumerate([program, *(program | other for other in others)]):
            self.log_in(str(n), **env)
        self.assertEqual(list(self.openvpn.admitted.values()), [[], *[["placeholder"]] * 3])


class CodesTest(RunningKeeperTestCase):
    def setUp(self) -> None:
        super().setUp()
        self.logins = 0
        self.give_secret(KEY)
        self.start(entry(), require_totp=True)

    def give_secret(self, key: bytes) -> None:
        (self.dir / "totp.json").write_text(json.dumps({"ann": base64.b32encode(key).decode()}))

    def code(self, seconds_off: int = 0) -> str:
        return codes.code_at(KEY, int(self.now + seconds_off) // codes.STEP_SECONDS)

    def refusal(self, password: str) -> str | None:
        self.logins += 1
        self.log_in(str(self.logins), password=password)
        return self.openvpn.denied.get(str(self.logins))

    def token(self) -> str:
        return self.openvpn.admitted[str(self.logins)][0].split()[-1].strip('"')

    def test_codes_are_those_of_the_rfc(self) -> None:
        found = [codes.code_at(KEY, seconds // 30) for seconds in (59, 1111111109, 1234567890)]
        self.assertEqual(found, ["287082", "081804", "005924"])

    def test_a_code_works_once_even_across_a_restart(self) -> None:
        self.assertEqual(self.refusal(""), "no code")
        self.assertIsNone(self.refusal(self.code()[:3] + " " + self.code()[3:]))
        self.start(entry(), require_totp=True)
        self.assertEqual(self.refusal(self.code()), "code used before")
        self.assertEqual(self.refusal(self.code(-30)), "code used before")
        self.assertIsNone(self.refusal(self.code(30)))

    def test_a_code_may_be_one_step_off(self) -> None:
        self.assertEqual([self.refusal(self.code(off)) for off in (-60, 60, -30)], ["wrong code", "wrong code", None])

    def test_guesses_lock_even_the_right_code_out_for_longer_each_time(self) -> None:
        for guess in ("000000", "päss", "1", "2", "3"):
            self.assertEqual(self.refusal(guess), "wrong code")
        self.start(entry(), require_totp=True)
        self.assertEqual(self.refusal(self.code()), "locked after wrong codes")
        self.now += 60
        self.assertEqual(self.refusal("000000"), "wrong code")
        self.now += 119
        self.assertEqual(self.refusal(self.code()), "locked after wrong codes")
        self.now += 1
        self.assertIsNone(self.refusal(self.code()))

    def test_a_token_stands_in_for_a_day_and_is_not_prolonged(self) -> None:
        self.refusal(self.code())
        token = self.token()
        self.now += codes.SESSION_SECONDS - 1
        self.start(entry(), require_totp=True)
        self.assertIsNone(self.refusal(token))
        self.assertEqual(self.token(), token)
        self.assertEqual(self.refusal(token.replace("_1", "_2", 1)), "session expired")
        self.now += 1
        self.openvpn.notify(f"REAUTH,{self.logins - 1},2", common_name="ann", password=token)
        self.tick_after(0)
        self.assertEqual(self.openvpn.denied[str(self.logins - 1)], "session expired")

    def test_a_new_secret_ends_the_tokens_and_the_lock(self) -> None:
        self.refusal(self.code())
        token = self.token()
        for _ in range(codes.FREE_GUESSES):
            self.refusal("000000")
        self.give_secret(KEY[::-1])
        self.reload(entry(), require_totp=True)
        self.assertEqual(self.refusal(token), "session expired")
        self.assertIsNone(self.refusal(codes.code_at(KEY[::-1], int(self.now) // codes.STEP_SECONDS)))

    def test_a_clock_that_was_set_back_shuts_nobody_out(self) -> None:
        self.refusal(self.code())
        self.now -= 3600
        self.assertIsNone(self.refusal(self.code()))

    def test_without_a_secret_nobody_gets_in(self) -> None:
        (self.dir / "totp.json").unlink()
        self.reload(entry(), require_totp=True)
        self.assertEqual(self.refusal(self.code()), "no second factor yet")

    def test_requiring_codes_ends_the_sessions_without_one(self) -> None:
        self.reload(entry())
        self.assertIsNone(self.refusal(""))
        self.reload(entry(), require_totp=True)
        self.assertEqual(self.openvpn.killed, ["1"])
