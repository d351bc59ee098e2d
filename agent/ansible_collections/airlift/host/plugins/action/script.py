"""airlift.host.script: a shell script for what the other actions cannot describe.

It takes one argument. With `apply` it converges the host. With `state` it prints what it manages,
and a change in that is drift. With `undo` it takes its work back, once no run asks for it.
"""

from typing import Any, ClassVar

from ansible.errors import AnsibleActionFail

from ..plugin_utils.local_action import LocalAction, attempt, execute, manage


class ActionModule(LocalAction):
    ARGUMENTS: ClassVar[dict[str, Any]] = {"path": {"type": "path", "required": True}}

    def converge(self, arguments: dict[str, Any]) -> bool:
        path = arguments["path"]
        manage("script", path)
        before = attempt("sh", path, "state").stdout
        applied = attempt("sh", path, "apply")
        if applied.returncode != 0:
            reason = applied.stderr.strip().rpartition("\n")[2]
            raise AnsibleActionFail(reason, result={"stdout": applied.stdout, "stderr": applied.stderr})
        return execute("sh", path, "state") != before
