"""airlift.host.firewall: loads a file of nftables rules that replaces one inet table whole.

Without a table and rules, it only records the optional tables. With them, it adds the file to the fact
airlift_firewall_rules.
"""

from typing import Any, ClassVar

from ..plugin_utils.local_action import LocalAction, attempt, execute, manage

NFT = "/opt/airlift/current/nftables/bin/nft"


class ActionModule(LocalAction):
    ARGUMENTS: ClassVar[dict[str, Any]] = {
        "table": {"type": "str"},
        "rules": {"type": "path"},
        # Tables that the rules or a service make at times. They are removed too, but not checked for drift.
        "optional_tables": {"type": "list", "elements": "str", "default": []},
    }

    def facts(self, arguments: dict[str, Any], known: dict[str, Any]) -> dict[str, Any]:
        if arguments["table"] is None:
            return {}
        loaded = {
            "path": arguments["rules"],
            "table": arguments["table"],
            "optional_tables": arguments["optional_tables"],
        }
        return {"airlift_firewall_rules": [*known.get("airlift_firewall_rules", []), loaded]}

    def converge(self, arguments: dict[str, Any]) -> bool:
        for table in arguments["optional_tables"]:
            manage("optional-table", table)
        if arguments["table"] is None:
            return False
        manage("table", arguments["table"])
        listing = (NFT, "--stateless", "list", "table", "inet", arguments["table"])
        before = attempt(*listing).stdout
        execute(NFT, "--file", arguments["rules"])
        return execute(*listing) != before
