"""The guard that restores the firewall rules, against stand-ins for nft, its scripts and the kernel's reports."""

import errno
import json
import subprocess
from collections.abc import Callable
from unittest import mock

from support import StopLoop, TestCase, load_program

guard = load_program("firewall_guard/files/guard.py")

TABLE = "airlift_etcd"
GATE = "airlift_etcd_gate"
EMPTY_CHAIN = b"table inet airlift_etcd {\n\tchain input {\n\t\ttype filter hook input priority -10;\n\n\t}\n}\n"
LOADED = EMPTY_CHAIN.replace(b"\n\n", b"\n\t\ttcp dport 2380 drop\n")

Event = Callable[[], object]


class GuardTest(TestCase):
    def setUp(self) -> None:
        super().setUp()
        self.rules_file = self.dir / "firewall.nft"
        self.rules_file.write_text(f'add table inet {TABLE}\ninclude "{self.dir}/open*.nft"\n')
        config = {
            "rules": [{"path": str(self.rules_file), "table": TABLE, "optional_tables": [GATE]}],
            "scripts": ["openings.sh"],
            "iptables_scripts": ["ufw.sh"],
        }
        self.patch(guard, "CONFIG", self.dir / "guard.json").write_text(json.dumps(config))

        self.listing = b""
        self.loads = 0
        self.load_status = 0
        self.during_next_load: Event | None = None
        self.damaged: set[str] = set()
        self.restored: list[str] = []
        self.restore_status = 0
        self.netlink = self.fake_netlink(guard)
        self.patch(guard, "subprocess", mock.Mock(call=self.call, run=self.run_program))
        self.patch(guard, "time", mock.Mock())
        self.legacy = self.patch(guard, "uses_legacy_iptables", mock.Mock(return_value=False))

    def call(self, command: list[str]) -> int:
        return self.run_program(command).returncode

    def run_program(self, command: list[str], **_: object) -> subprocess.CompletedProcess[bytes]:
        match command:
            case [guard.NFT, "--file", path] if path == str(self.rules_file):
                return subprocess.CompletedProcess(command, self.load())
            case [guard.NFT, "list", "table", "inet", table] if table == TABLE:
                return subprocess.CompletedProcess(command, 0, self.listing)
            case ["sh", script, "intact"]:
                return subprocess.CompletedProcess(command, int(script in self.damaged))
            case ["sh", "-c", guard.RESTORE_LOCKED, "sh", script]:
                if self.restore_status == 0:
                    self.damaged.remove(script)
                    self.restored.append(script)
                return subprocess.CompletedProcess(command, self.restore_status, b"", b"the cause")
        raise AssertionError(f"unexpected command {command}")

    def load(self) -> int:
        self.loads += 1
        if self.load_status == 0:
            self.listing = LOADED
            self.netlink.report(TABLE)
        if self.during_next_load:
            self.during_next_load()
            self.during_next_load = None
        return self.load_status

    def flush(self, leaving: bytes = b"") -> None:
        self.listing = leaving
        self.netlink.report(TABLE)

    def run_guard(self, *events: Event) -> list[float | None]:
        """Lets one event happen each time that the guard waits. Returns the time limit of each wait."""
        pending = list(events)
        limits: list[float | None] = []

        def select(readers: list[object], _: object, __: object, seconds: float | None) -> list[list[object]]:
            limits.append(seconds)
            if not pending:
                raise StopLoop
            pending.pop(0)()
            return [readers if self.netlink.waiting else [], [], []]

        self.patch(guard, "select", mock.Mock(select=select))
        with self.assertRaises(StopLoop):
            guard.Guard().run()
        return limits

    def test_it_loads_once_at_the_start_and_then_sleeps(self) -> None:
        self.assertEqual(self.run_guard(), [None])
        self.assertEqual(self.loads, 1)
        self.assertEqual(self.netlink.waiting, [], "the reports of its own load would wake it")
        self.assertEqual(self.restored, [])

    def test_a_flush_is_repaired(self) -> None:
        self.assertEqual(self.run_guard(self.flush), [None, None])
        self.assertEqual(self.listing, LOADED)

    def test_a_change_of_an_optional_table_reloads_the_file(self) -> None:
        self.run_guard(lambda: self.netlink.report(GATE))
        self.assertEqual(self.loads, 2)

    def test_lost_reports_reload_the_file(self) -> None:
        self.run_guard(lambda: self.netlink.waiting.append(OSError(errno.ENOBUFS, "No buffer space available")))
        self.assertEqual(self.loads, 2)

    def test_a_change_of_another_table_restores_only_the_damaged_script(self) -> None:
        def reload_host_firewall() -> None:
            self.damaged.add("openings.sh")
            self.netlink.report("filter")

        self.run_guard(reload_host_firewall)
        self.assertEqual(self.loads, 1)
        self.assertEqual(self.restored, ["openings.sh"])

    def test_a_flush_during_the_load_is_not_missed(self) -> None:
        for name, flush in (("flush ruleset", self.flush), ("flush table", lambda: self.flush(EMPTY_CHAIN))):
            with self.subTest(name):
                self.during_next_load = flush
                self.assertEqual(self.run_guard(lambda: None), [guard.RETRY_SECONDS, None])
                self.assertEqual(self.listing, LOADED)

    def test_a_gate_that_is_opened_during_the_load_does_not_stay_closed(self) -> None:
        self.during_next_load = lambda: (self.dir / "open.nft").write_text(f"delete table inet {GATE}\n")
        self.assertEqual(self.run_guard(lambda: None), [guard.RETRY_SECONDS, None])
        self.assertEqual(self.loads, 2)

    def test_a_failed_load_is_retried_without_a_report(self) -> None:
        self.listing = LOADED
        self.load_status = 1
        limits = self.run_guard(lambda: setattr(self, "load_status", 0))
        self.assertEqual(limits, [guard.RETRY_SECONDS, None])

    def test_a_missing_file_is_retried_and_does_not_hold_up_the_scripts(self) -> None:
        self.rules_file.unlink()
        self.damaged.add("ufw.sh")
        self.assertEqual(self.run_guard(), [guard.RETRY_SECONDS])
        self.assertIn("cannot load the tables", self.printed.getvalue())
        self.assertEqual(self.restored, ["ufw.sh"])

    def test_a_restore_waits_quietly_for_the_lock(self) -> None:
        self.damaged.add("openings.sh")
        self.restore_status = guard.BUSY
        limits = self.run_guard(lambda: setattr(self, "restore_status", 0))
        self.assertEqual(limits, [guard.RETRY_SECONDS, None])
        self.assertEqual(self.printed.getvalue(), "restored the rules of openings.sh\n")

    def test_a_failed_restore_is_logged_and_the_next_script_is_still_tried(self) -> None:
        self.damaged = {"openings.sh", "ufw.sh"}
        self.restore_status = 1
        self.assertEqual(self.run_guard(), [guard.RETRY_SECONDS])
        for script in self.damaged:
            self.assertIn(f"cannot restore the rules of {script}: the cause", self.printed.getvalue())

    def test_legacy_iptables_is_polled(self) -> None:
        self.legacy.return_value = True
        limits = self.run_guard(lambda: None, lambda: self.damaged.add("ufw.sh"))
        self.assertEqual(limits, [guard.LEGACY_POLL_SECONDS] * 3)
        self.assertEqual(self.restored, ["ufw.sh"])
        self.assertEqual(self.loads, 1)
