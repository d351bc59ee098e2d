"""airlift.host.firewall: loads a file of nftables rules that replaces one inet table whole."""

from typing import Any, ClassVar

from ..plugin_utils.local_action import LocalAction, attempt, execute, manage

NFT = "/opt/airlift/current/nftables/bin/nft"


class ActionModule(LocalAction):
    ARGUMENTS: ClassVar[dict[str, Any]] = {
        "table": {"type": "str", "required": True},
        "rules": {"type": "path", "required": True},
        # Tables that the rules make only at times. They are removed like the other, but not checked for drift.
        "optional_tables": {"type": "list", "elements": "str", "default": []},
    }

    def converge(self, arguments: dict[str, Any]) -> bool:
        manage("table", arguments["table"])
        for table in arguments["optional_tables"]:
            manage("optional-table", table)
        listing = (NFT, "--stateless", "list", "table", "inet", arguments["table"])
        before = attempt(*listing).stdout
        execute(NFT, "--file", arguments["rules"])
        return execute(*listing) != before
