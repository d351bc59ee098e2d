"""airlift.host.unit: a systemd unit that is loaded and enabled, and running if state is started."""

from pathlib import Path
from typing import Any, ClassVar

from ansible.errors import AnsibleActionFail

from ..plugin_utils.local_action import LocalAction, attempt, execute, manage


class ActionModule(LocalAction):
    ARGUMENTS: ClassVar[dict[str, Any]] = {
        "name": {"type": "str", "required": True},
        "state": {"type": "str", "choices": ["enabled", "started"], "default": "enabled"},
        # A file of checksums that the unit writes as it starts. The unit is restarted when they
        # no longer hold. Unlike a handler, this still works after a run that was killed.
        "started_with": {"type": "path"},
    }

    def converge(self, arguments: dict[str, Any]) -> bool:
        name = arguments["name"]
        manage("unit", name)
        shown = execute("systemctl", "show", "--property=LoadState,NeedDaemonReload,MainPID", name)
        unit = dict(line.split("=", 1) for line in shown.splitlines())
        changed = False
        if unit["NeedDaemonReload"] == "yes" or unit["LoadState"] != "loaded":
            execute("systemctl", "daemon-reload")
            changed = True
        if attempt("systemctl", "is-enabled", name).stdout.strip() != "enabled":
            execute("systemctl", "enable", "--no-reload", name)
            changed = True
        if arguments["state"] == "started":
            manage("running", name)
            if not is_current(unit["MainPID"], arguments["started_with"]):
                restart(name)
                changed = True
        return changed


def is_current(pid: str, started_with: str | None) -> bool:
    # The link dangles once the program was deleted or replaced, and there is none for pid 0.
    if not Path(f"/proc/{pid}/exe").resolve().exists():
        return False
    return started_with is None or attempt("sha256sum", "--check", started_with).returncode == 0


def restart(name: str) -> None:
    if attempt("systemctl", "restart", name).returncode != 0:
        journal = attempt("journalctl", "--unit", name, "--lines=20", "--output=cat").stdout
        raise AnsibleActionFail(f"{name} does not start", result={"stderr": journal})
