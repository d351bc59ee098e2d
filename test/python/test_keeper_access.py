import hashlib

from keeper_support import PUBLIC_ADDRESS, KeeperTestCase, access, entry, user


class AccessTest(KeeperTestCase):
    def admitted(self, now: float) -> list[str]:
        return [each.id for each in access.load().admitted(now)]

    def test_nobody_is_admitted_before_the_first_document(self) -> None:
        self.assertEqual(self.admitted(0), [])
        self.assertEqual(access.load().digest, "none")

    def test_the_document_is_read_whole(self) -> None:
        fields = {"options": ["a"], "allowed": ["b"], "denied": ["c"], "allowed_names": ["d"], "denied_names": ["e"]}
        text = self.publish(entry(**fields))
        want = access.Access(hashlib.sha256(text).hexdigest(), PUBLIC_ADDRESS, [user(**fields)])
        self.assertEqual(access.load(), want)

    def test_a_field_of_a_later_daemon_is_ignored(self) -> None:
        self.publish(entry(added_later=True))
        self.assertEqual(access.load().users, [user()])

    def test_another_format_stops_the_keeper(self) -> None:
        self.publish(entry(), document_format=2)
        with self.assertRaisesRegex(SystemExit, "has format 2, and this keeper reads 1"):
            access.load()

    def test_a_user_expires_at_the_very_second(self) -> None:
        self.publish(entry("ann", expires=1000), entry("bob"))
        self.assertEqual(self.admitted(999.9), ["ann", "bob"])
        self.assertEqual(self.admitted(1000), ["bob"])
        self.assertEqual(self.admitted(1e12), ["bob"])

    def test_an_expiry_before_1970_has_passed(self) -> None:
        self.publish(entry(expires=-1))
        self.assertEqual(self.admitted(1000), [])

    def test_a_cut_off_removes_one_user_and_keeps_the_digest(self) -> None:
        self.publish(entry("ann"), entry("bob"))
        digest = access.load().digest
        self.cut_off("ann")
        self.cut_off("unknown")
        self.assertEqual(self.admitted(0), ["bob"])
        self.assertEqual(access.load().digest, digest)

    def test_replace_leaves_an_open_file_intact(self) -> None:
        path = self.dir / "run/file"
        access.replace(path, "old")
        with path.open() as reader:
            access.replace(path, "new")
            self.assertEqual(reader.read(), "old")
        self.assertEqual(path.read_text(), "new")
        self.assertEqual(list(path.parent.iterdir()), [path])
