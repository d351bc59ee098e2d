"""The rules that enforce each user's access, as chains of an nftables table.

Every packet of the tunnel, in either direction, is filtered by the original source and destination of its
connection. So narrowing a user's access also ends the connections that are already open.

The table has no sets or maps, because Debian 12's own nft crashes on them. A packet finds its user's chain through
a tree of chains, whose depth is bounded whatever the number of users.
"""

import ipaddress

from access import Service, User
from names import Answers, to_allow, to_deny

# The rules of each chain, by its name.
Chains = dict[str, list[str]]
# For each chain of the tree, ranges of sources with the chains that they go to.
Branches = dict[str, set[tuple[str, str]]]

ROOT = "judge"
REFUSE = "goto refuse"
# A tunnel's addresses differ only in their last 16 bits. Each level of the tree looks at two of those, which keeps
# it within the kernel's limit of 16 nested chains.
LEVELS = range(16, 0, -2)


def match(end: str, network: str) -> str:
    """Matches the connections whose original saddr or daddr is in the network."""
    family = "ip6" if ":" in network else "ip"
    if network.endswith("/0"):
        return f"meta nfproto {'ipv6' if family == 'ip6' else 'ipv4'}"
    return f"ct original {family} {end} {network}"


def match_service(service: Service, network: str) -> list[str]:
    """Goes by the connection's protocol and not the packet's, so that ICMP errors about a connection get through."""
    protocol = "icmpv6" if service.protocol == "icmp" and ":" in network else service.protocol
    connections = f"{match('daddr', network)} ct original protocol {protocol}"
    return [f"{connections} ct original proto-dst {ports}" for ports in service.ports] or [connections]


def denials(user: User, answers: Answers) -> list[str]:
    networks = user.denied + (to_deny(answers, user.denied_names) or [])
    matches = [match("daddr", network) for network in networks]
    for service in user.denied_services:
        networks = (to_deny(answers, [service.name]) or []) if service.name else [service.network]
        matches += [each for network in networks for each in match_service(service, network)]
    return matches


def permissions(user: User, answers: Answers) -> list[str]:
    networks = user.allowed + to_allow(answers, user.allowed_names, user.has_ipv6)
    matches = [match("daddr", network) for network in networks]
    for service in user.allowed_services:
        networks = to_allow(answers, [service.name], user.has_ipv6) if service.name else [service.network]
        matches += [each for network in networks for each in match_service(service, network)]
    return matches


def rules_of(user: User, answers: Answers) -> list[str]:
    if to_deny(answers, user.blocked_names) is None:
        # Dropped and not refused, so that open flows outlast the moment of the first look-up.
        return ["drop"]
    return [
        *(f"{denied} {REFUSE}" for denied in denials(user, answers)),
        *(f"{each} accept" for service in user.exceptions for each in match_service(service, service.network)),
        *(f"{match('daddr', network)} {REFUSE}" for network in user.guarded),
        *(f"{allowed} accept" for allowed in permissions(user, answers)),
        REFUSE,
    ]


def add_to_tree(branches: Branches, text: str, leaf: str) -> None:
    """Leads from the root to the leaf for one source address. It stops at the first branch that exists."""
    address = ipaddress.ip_address(text)
    edge = (text, leaf)
    for free_bits in reversed(LEVELS):
        start = int(address) >> free_bits << free_bits
        length = address.max_prefixlen - free_bits
        chain = f"from_{start:x}_{length}"
        exists = chain in branches
        branches.setdefault(chain, set()).add(edge)
        if exists:
            return
        edge = (f"{type(address)(start)}/{length}", chain)
    branches[ROOT].add(edge)


def render_branch(branches: Branches, name: str) -> list[str]:
    """Passes over each branch that does not fork, since every packet would pay for it."""
    rules = []
    for sources, chain in branches[name]:
        while len(branches.get(chain, ())) == 1:
            ((sources, chain),) = branches[chain]
        rules.append(f"{match('saddr', sources)} goto {chain}")
    return [*sorted(rules), REFUSE]


def render(users: list[User], answers: Answers) -> Chains:
    chains = {}
    branches: Branches = {ROOT: set()}
    for user in users:
        chain = f"user_{user.id}"
        chains[chain] = rules_of(user, answers)
        for device in user.devices:
            for address in device.addresses:
                add_to_tree(branches, address, chain)
    forks = [name for name, edges in branches.items() if name == ROOT or len(edges) > 1]
    return chains | {name: render_branch(branches, name) for name in forks}
