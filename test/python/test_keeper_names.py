from unittest import mock

from keeper_support import KeeperTestCase, names

WIKI = "wiki.example"


def following(name: str) -> names.Names:
    resolver = names.Names()
    resolver.follow({name})
    return resolver


class NamesTest(KeeperTestCase):
    def resolved(self, *addresses: str) -> names.Names:
        self.dns[WIKI] = list(addresses)
        resolver = following(WIKI)
        self.resolve(resolver, WIKI)
        return resolver

    def test_before_the_first_look_up_nothing_is_allowed_and_denials_are_unknown(self) -> None:
        self.dns[WIKI] = ["10.0.0.1"]
        answers = following(WIKI).answers
        self.assertEqual(names.to_allow(answers, [WIKI], True), [])
        self.assertIsNone(names.to_deny(answers, [WIKI]))
        self.assertEqual(names.to_deny(answers, []), [])

    def test_addresses_are_sorted_distinct_and_without_a_zone(self) -> None:
        answers = self.resolved("fe80::1%eth0", "10.0.0.2", "10.0.0.1", "10.0.0.2").answers
        self.assertEqual(names.to_allow(answers, [WIKI], True), ["10.0.0.1", "10.0.0.2", "fe80::1"])

    def test_ipv6_is_allowed_only_to_a_user_who_has_it_but_always_denied(self) -> None:
        answers = self.resolved("10.0.0.1", "2001:db8::1").answers
        self.assertEqual(names.to_allow(answers, [WIKI], False), ["10.0.0.1"])
        self.assertEqual(names.to_deny(answers, [WIKI]), ["10.0.0.1", "2001:db8::1"])

    def test_a_new_answer_replaces_the_old_one(self) -> None:
        resolver = self.resolved("10.0.0.1")
        self.dns[WIKI] = ["10.0.0.2"]
        self.resolve(resolver, WIKI)
        self.assertEqual(names.to_allow(resolver.answers, [WIKI], False), ["10.0.0.2"])
        self.assertEqual(names.to_deny(resolver.answers, [WIKI]), ["10.0.0.2"])

    def test_a_failed_look_up_allows_nothing_and_keeps_denying(self) -> None:
        for failure in (TimeoutError(), UnicodeError("label too long")):
            with self.subTest(failure):
                resolver = self.resolved("10.0.0.1")
                self.dns[WIKI] = failure
                self.resolve(resolver, WIKI)
                self.assertEqual(names.to_allow(resolver.answers, [WIKI], False), [])
                self.assertEqual(names.to_deny(resolver.answers, [WIKI]), ["10.0.0.1"])

    def test_a_name_that_never_resolved_denies_nothing(self) -> None:
        resolver = following(WIKI)
        self.resolve(resolver, WIKI)
        self.assertEqual(names.to_deny(resolver.answers, [WIKI]), [])

    def test_a_denial_survives_a_restart_without_a_resolver(self) -> None:
        self.resolved("10.0.0.1")
        self.dns.clear()
        restarted = following(WIKI)
        self.assertEqual(names.to_deny(restarted.answers, [WIKI]), ["10.0.0.1"])
        self.resolve(restarted, WIKI)
        self.assertEqual(names.to_deny(restarted.answers, [WIKI]), ["10.0.0.1"])

    def test_a_name_that_is_no_longer_wanted_is_forgotten(self) -> None:
        self.resolved("10.0.0.1")
        self.assertEqual(following("other.example").answers, {})

    def test_a_damaged_cache_counts_as_none(self) -> None:
        for text in ("", '{"wiki.example": [["10.'):
            names.CACHE.write_text(text)
            self.assertEqual(following(WIKI).answers, {})

    def test_the_cache_is_written_only_when_it_changes(self) -> None:
        self.dns[WIKI] = ["10.0.0.1"]
        replace = self.patch(names, "try_replace", mock.Mock())
        resolver = following(WIKI)
        for _ in range(3):
            self.resolve(resolver, WIKI)
        self.assertEqual(replace.call_count, 1)

    def test_a_failed_write_of_the_cache_is_retried(self) -> None:
        self.dns[WIKI] = ["10.0.0.1"]
        resolver = following(WIKI)
        names.CACHE.parent.rmdir()
        self.resolve(resolver, WIKI)
        self.assertIn(f"cannot write {names.CACHE}", self.printed.getvalue())
        names.CACHE.parent.mkdir()
        self.resolve(resolver, WIKI)
        self.assertEqual(names.to_deny(following(WIKI).answers, [WIKI]), ["10.0.0.1"])
