"""airlift.host.events: one JSON line for each task's start and end, in the form that go-ansible decodes.

A task's arguments and the rest of its result are left out, since they may hold secrets.
"""

import json
from typing import Any

from ansible.executor.task_result import CallbackTaskResult
from ansible.playbook import Playbook
from ansible.playbook.task import Task
from ansible.plugins.callback import CallbackBase

from ..plugin_utils.preload import preload

TEXT_LIMIT = 8000


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "stdout"
    CALLBACK_NAME = "airlift.host.events"

    def emit(self, event: str, task: Task, outcome: dict[str, Any]) -> None:
        line = {"_event": event, "task": {"name": task.get_name()}, "hosts": {"localhost": outcome}}
        self._display.display(json.dumps(line))

    def v2_playbook_on_start(self, playbook: Playbook) -> None:
        # This is the collection's only code that runs in Ansible's main process.
        preload()

    def v2_playbook_on_task_start(self, task: Task, is_conditional: bool) -> None:
        self.emit("v2_playbook_on_task_start", task, {})

    def v2_runner_on_ok(self, result: CallbackTaskResult) -> None:
        self.emit("v2_runner_on_ok", result.task, {"changed": result.is_changed()})

    def v2_runner_on_failed(self, result: CallbackTaskResult, ignore_errors: bool = False) -> None:
        if ignore_errors:
            return
        items = [item for item in result.result.get("results", []) if item.get("failed")]
        failure = items[0] if items else result.result
        outcome = {key: str(failure.get(key, ""))[-TEXT_LIMIT:] for key in ("msg", "stdout", "stderr")}
        outcome["msg"] = outcome["msg"] or "the task's output is hidden, since it handles secrets"
        self.emit("v2_runner_on_failed", result.task, {"failed": True, **outcome})

    def v2_runner_on_unreachable(self, result: CallbackTaskResult) -> None:
        self.v2_runner_on_failed(result)
