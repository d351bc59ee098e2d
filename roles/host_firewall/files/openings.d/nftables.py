"""The host's own tables of nftables, which are read as JSON."""

import json
from ipaddress import IPv4Network
from typing import Any

from chains import ACCEPT, GOTO, JUMP, REFUSE, RETURN, Rule, Table
from host import NFT, TAG, Opening, Wanted, run

VERDICTS = {"accept": ACCEPT, "drop": REFUSE, "reject": REFUSE, "jump": JUMP, "goto": GOTO, "return": RETURN}
PROTOCOLS = {"6": "tcp", "17": "udp"}
IPTABLES_TABLES = ("filter", "mangle", "nat", "raw", "security")


def listing(*subject: str) -> list[dict[str, Any]]:
    # The elements of named sets are left out, since a block list may have millions.
    items: list[dict[str, Any]] = json.loads(
        run(NFT, "--json", "--terse", "--stateless", "--numeric-protocol", "list", *subject)
    )["nftables"]
    return items


def find(wanted: Wanted, skip_iptables: bool) -> list["Nftables"]:
    """The tables of firewalld and iptables are theirs alone to edit."""
    found = []
    for item in listing("tables"):
        family, name = item.get("table", {}).get("family"), item.get("table", {}).get("name", "")
        of_iptables = skip_iptables and family == "ip" and name in IPTABLES_TABLES
        if family in ("ip", "inet") and name != "firewalld" and not name.startswith("airlift_") and not of_iptables:
            found.append(Nftables(wanted, family, name, listing("table", family, name)))
    return found


def elements(value: object) -> list[Any]:
    if isinstance(value, dict) and "set" in value:
        value = value["set"]
    return value if isinstance(value, list) else [value]


def subject_of(expression: object) -> str:
    """Names the left side of a match as nft's own syntax does, such as "tcp dport"."""
    if not isinstance(expression, dict):
        return ""
    ((kind, details),) = expression.items()
    match kind:
        case "payload":
            return f"{details.get('protocol')} {details.get('field')}"
        case "meta" | "ct":
            return f"{kind} {details['key']}"
        case "&":
            return subject_of(details[0])
    return str(kind)


def networks_of(values: list[Any]) -> list[IPv4Network]:
    """Leaves out ranges and named sets, so a jump that goes by those is not followed."""
    prefixes = [value["prefix"] for value in values if isinstance(value, dict) and "prefix" in value]
    return [IPv4Network((prefix["addr"], prefix["len"]), strict=False) for prefix in prefixes]


def read_match(rule: Rule, left: object, operator: str, right: object) -> None:
    subject = subject_of(left)
    values = elements(right)
    layer = subject.partition(" ")[0]
    if layer in ("tcp", "udp", "icmp", "icmpv6", "ip6"):
        rule.limit_to({layer})
    if subject in ("meta iif", "meta iifname", "meta oif", "meta oifname", "ip daddr", "fib"):
        rule.sorts = True
    elif operator not in ("==", "in"):
        rule.is_specific = True
    elif subject in ("meta l4proto", "ip protocol"):
        rule.limit_to({PROTOCOLS.get(str(value), str(value)) for value in values})
    elif subject in ("ct state", "meta nfproto", "meta protocol", "meta pkttype"):
        rule.is_partial |= subject != "meta nfproto"
        if not any(value in ("new", "ipv4", "ip", "host", "unicast") for value in values):
            rule.limit_to(set())
    elif subject == "ip saddr":
        rule.sources = networks_of(values)
    elif subject == "tcp flags" and values == ["syn"]:
        rule.is_partial = True
    else:
        rule.is_specific = True


def read_rules(handle: int, statements: list[dict[str, Any]]) -> list[Rule]:
    """A verdict map gives one rule for each of its elements."""
    rule = Rule(handle)
    for index, statement in enumerate(statements):
        ((kind, details),) = statement.items()
        if kind == "vmap" and isinstance(details["data"], dict):
            return [
                each
                for key, verdict in details["data"]["set"]
                for each in read_rules(
                    handle,
                    [*statements[:index], {"match": {"left": details["key"], "op": "==", "right": key}}, verdict],
                )
            ]
        if kind == "match":
            read_match(rule, details["left"], details["op"], details["right"])
        elif kind in VERDICTS:
            rule.verdict = VERDICTS[kind]
            rule.target = (details or {}).get("target", "")
        elif kind == "limit" and isinstance(details, dict) and not details.get("inv"):
            rule.is_partial = True
        elif kind not in ("counter", "log"):
            rule.is_specific = True
    return [rule]


def matches(opening: Opening) -> list[dict[str, Any]]:
    def match(left: dict[str, Any], right: object) -> dict[str, Any]:
        return {"match": {"op": "==", "left": left, "right": right}}

    if opening.inbound:
        return [match({"meta": {"key": "iifname"}}, opening.inbound)]
    if opening.outbound:
        return [match({"meta": {"key": "oifname"}}, opening.outbound)]
    address, length = opening.source.split("/")
    return [
        match({"payload": {"protocol": "ip", "field": "saddr"}}, {"prefix": {"addr": address, "len": int(length)}}),
        match({"payload": {"protocol": opening.protocol, "field": "dport"}}, opening.port),
    ]


class Nftables:
    def __init__(self, wanted: Wanted, family: str, name: str, items: list[dict[str, Any]]) -> None:
        self.wanted = wanted
        self.name = {"family": family, "table": name}
        self.table = Table()
        for chain in (item["chain"] for item in items if "chain" in item):
            self.table.chains[chain["name"]] = []
            if chain.get("type") == "filter" and chain.get("hook") in ("input", "forward"):
                self.table.hooks[chain["name"]] = (chain["hook"], chain.get("policy") == "drop")
        for listed in (item["rule"] for item in items if "rule" in item):
            rules = read_rules(listed["handle"], listed["expr"])
            if listed.get("comment") == TAG:
                rules[0].text = json.dumps(listed["expr"])
            self.table.chains[listed["chain"]] += rules

    def denies_by_default(self) -> bool:
        return self.table.denies_by_default()

    def is_intact(self) -> bool:
        return self.table.is_intact(self.wanted)

    def state(self) -> list[str]:
        return self.table.state(self.wanted)

    def deletions(self) -> list[dict[str, Any]]:
        own = self.table.own_rules()
        return [{"delete": {"rule": {**self.name, "chain": chain, "handle": rule.handle}}} for chain, rule in own]

    def apply(self) -> None:
        commands = self.deletions()
        for (chain, before), opening in self.table.plan(self.wanted):
            rule = {**self.name, "chain": chain, "expr": [*matches(opening), {"accept": None}], "comment": TAG}
            if before is None:
                commands.append({"add": {"rule": rule}})
            else:
                commands.append({"insert": {"rule": {**rule, "handle": before}}})
        load(commands)

    def undo(self) -> None:
        load(self.deletions())


def load(commands: list[dict[str, Any]]) -> None:
    if commands:
        run(NFT, "--json", "--file", "-", text=json.dumps({"nftables": commands}))
