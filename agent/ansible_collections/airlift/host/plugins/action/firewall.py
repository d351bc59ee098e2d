"""airlift.host.firewall: loads a file of nftables rules that replaces one inet table whole."""

from typing import Any, ClassVar

from ..plugin_utils.local_action import LocalAction, attempt, execute, manage

NFT = "/opt/airlift/current/nftables/bin/nft"


class ActionModule(LocalAction):
    ARGUMENTS: ClassVar[dict[str, Any]] = {
        "table": {"type": "str", "required": True},
        "rules": {"type": "path", "required": True},
    }

    def converge(self, arguments: dict[str, Any]) -> bool:
        manage("table", arguments["table"])
        listing = (NFT, "--stateless", "list", "table", "inet", arguments["table"])
        before = attempt(*listing).stdout
        execute(NFT, "--file", arguments["rules"])
        return execute(*listing) != before
