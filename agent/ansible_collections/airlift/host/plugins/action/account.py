"""airlift.host.account: a system user that cannot log in, with a group of its name."""

from typing import Any, ClassVar

from ..plugin_utils.local_action import LocalAction, attempt, execute, manage


class ActionModule(LocalAction):
    ARGUMENTS: ClassVar[dict[str, Any]] = {"name": {"type": "str", "required": True}}

    def converge(self, arguments: dict[str, Any]) -> bool:
        name = arguments["name"]
        manage("account", name)
        if attempt("id", name).returncode == 0:
            return False
        execute("systemd-sysusers", "--inline", f'u {name} - "Airlift service"')
        return True
