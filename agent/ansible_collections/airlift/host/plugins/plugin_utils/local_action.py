"""The base of this collection's actions.

Ansible runs on the host that it manages, so these actions do their work in
Ansible's own process. That saves a module execution, about half a second of
processor time, for each. They also record what they manage, from which the
agent makes the receipt and learns what to remove.
"""

import os
import subprocess
from pathlib import Path
from typing import Any, ClassVar

from ansible.errors import AnsibleActionFail
from ansible.plugins.action import ActionBase


class LocalAction(ActionBase):
    TRANSFERS_FILES = False
    _requires_connection = False
    _supports_check_mode = False

    ARGUMENTS: ClassVar[dict[str, Any]]

    def converge(self, arguments: dict[str, Any]) -> bool:
        """Brings the host in line with the arguments, and returns whether that changed it."""
        raise NotImplementedError

    def facts(self, arguments: dict[str, Any], known: dict[str, Any]) -> dict[str, Any]:
        """Returns the facts that the task sets, given those that earlier tasks have set."""
        return {}

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        result: dict[str, Any] = super().run(tmp, task_vars)
        _, arguments = self.validate_argument_spec(self.ARGUMENTS)
        try:
            result["changed"] = self.converge(arguments)
        except OSError as error:
            raise AnsibleActionFail(str(error)) from None
        known = (task_vars or {}).get("ansible_facts", {})
        facts = self.facts(arguments, known)
        if facts:
            result["ansible_facts"] = facts
        return result


def ledger_path() -> Path:
    return Path(os.environ["AIRLIFT_LEDGER"])


def was_managed(kind: str, name: str) -> bool:
    """Returns whether this run or an earlier one has called manage for something."""
    return ledger_path().exists() and f"{kind} - {name}" in ledger_path().read_text().splitlines()


def manage(kind: str, *names: str) -> None:
    """Records that this run manages those things. Call it before touching them."""
    for name in names:
        if name != name.strip() or "\n" in name:
            raise AnsibleActionFail(f"{name!r} cannot be the name of a managed {kind}")
    wanted = [f"{kind} - {name}\n" for name in dict.fromkeys(names)]
    with Path(os.environ["AIRLIFT_MANAGED"]).open("a") as managed:
        managed.writelines(wanted)
    ledger = ledger_path()
    lines = ledger.read_text().splitlines(keepends=True) if ledger.exists() else []
    missing = [line for line in wanted if line not in lines]
    if missing:
        # Never appended to: a line that was cut short would name a parent directory for removal.
        with ledger.with_suffix(".new").open("w") as new:
            new.writelines([*lines, *missing])
            new.flush()
            os.fsync(new.fileno())
        ledger.with_suffix(".new").replace(ledger)


def attempt(*command: str) -> subprocess.CompletedProcess[str]:
    """Runs one of the host's programs, without the runtime's locale."""
    environment = {"PATH": os.environ["PATH"], "LC_ALL": "C"}
    return subprocess.run(
        command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", check=False
    )


def execute(*command: str) -> str:
    """Like attempt, but fails the task if the program fails."""
    done = attempt(*command)
    if done.returncode != 0:
        raise AnsibleActionFail(f"{' '.join(command)}: {done.stderr.strip()}")
    return done.stdout
