"""Ansible forks a worker for each task. What its main process has loaded by then, no worker loads again."""

import gc

from ansible.plugins.loader import action_loader, connection_loader, shell_loader
from ansible.template import Templar, trust_as_template

ACTIONS = ["account", "files", "firewall", "script", "unit"]


def preload() -> None:
    for action in ACTIONS:
        action_loader.get(f"airlift.host.{action}", class_only=True)
    action_loader.get("ansible.builtin.validate_argument_spec", class_only=True)
    connection_loader.get("local", class_only=True)
    shell_loader.get("sh", class_only=True)
    # This builds Jinja's lexer, and finds the filters and tests.
    Templar().template(trust_as_template("{% if 1 is defined %}{{ 1 | to_nice_json | length }}{% endif %}"))
    # Collecting garbage in a worker would write to every object, and so copy all of the main process's memory.
    gc.freeze()
