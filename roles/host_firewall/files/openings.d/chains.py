"""Decides where an opening goes in a table of nftables or iptables. It does no I/O."""

from collections import Counter
from ipaddress import IPv4Network

from host import Opening, Wanted

ACCEPT, REFUSE, JUMP, GOTO, RETURN = "accept", "refuse", "jump", "goto", "return"

# A chain, and the handle of the rule before which to insert, or None to append.
Place = tuple[str, int | None]


class Rule:
    """What matters here of a rule's conditions and its verdict."""

    def __init__(self, handle: int) -> None:
        self.handle = handle
        self.verdict = ""
        self.target = ""
        # This is set for Airlift's own rules alone.
        self.text = ""
        # These are None for any. A rule that no new IPv4 connection can match has no protocols.
        self.protocols: set[str] | None = None
        self.sources: list[IPv4Network] | None = None
        # A rate or a type of packet lets some of the same traffic go on.
        self.is_partial = False
        # It goes by an interface or a destination, which sorts traffic and says nothing of a service.
        self.sorts = False
        # It goes by a port, or by something that is not understood here.
        self.is_specific = False

    def limit_to(self, protocols: set[str]) -> None:
        self.protocols = protocols if self.protocols is None else self.protocols & protocols

    def concerns(self, opening: Opening) -> bool:
        if self.text or not self.verdict:
            return False
        protocols = {opening.protocol} if opening.protocol else {"tcp", "udp"}
        return self.protocols is None or bool(self.protocols & protocols)

    def is_blanket(self) -> bool:
        return not self.is_specific and not self.sorts and self.sources is None

    def is_unconditional(self) -> bool:
        return self.is_blanket() and not self.is_partial and self.protocols is None

    def leads_on(self, opening: Opening) -> bool:
        """Tells whether a jump is for traffic such as the opening's, and not for some of it that is singled out."""
        source = IPv4Network(opening.source)
        return not self.is_specific and (self.sources is None or any(source.subnet_of(net) for net in self.sources))


class Table:
    def __init__(self) -> None:
        self.chains: dict[str, list[Rule]] = {}
        # For each base chain, its hook and whether its policy is to drop.
        self.hooks: dict[str, tuple[str, bool]] = {}

    def own_rules(self) -> list[tuple[str, Rule]]:
        return [(name, rule) for name, rules in self.chains.items() for rule in rules if rule.text]

    def plan(self, wanted: Wanted) -> list[tuple[Place, Opening]]:
        planned = [
            (place, opening)
            for name, (hook, drops) in self.hooks.items()
            for opening in wanted.at_hook(hook)
            for place in self.places(name, opening, drops)
        ]
        return list(dict.fromkeys(planned))

    def denies_by_default(self) -> bool:
        return any(
            self.places(name, Opening("tcp"), drops) for name, (hook, drops) in self.hooks.items() if hook == "input"
        )

    def is_intact(self, wanted: Wanted) -> bool:
        found: Counter[Place] = Counter()
        for name, rules in self.chains.items():
            following = None
            for rule in reversed(rules):
                if rule.text:
                    found[name, following] += 1
                else:
                    following = rule.handle
        return found == Counter(place for place, _ in self.plan(wanted))

    def state(self, wanted: Wanted) -> list[str]:
        lines = [f"{name} {rule.text}" for name, rule in self.own_rules()]
        return lines if self.is_intact(wanted) else [*lines, "misplaced"]

    def places(self, name: str, opening: Opening, drops: bool, callers: tuple[str, ...] = ()) -> list[Place]:
        """Finds each point at which the chain, or one that it leads to, refuses all that it has not accepted.

        drops says that a packet is dropped if it reaches the chain's end.
        """
        if name in callers:
            return []
        found: list[Place] = []
        refusal: Place | None = None
        for rule in self.chains[name]:
            if not rule.concerns(opening):
                continue
            ends_chain = rule.verdict == RETURN and drops
            if rule.is_blanket() and (self.refuses(rule) or ends_chain):
                refusal = refusal or (name, rule.handle)
                if rule.is_unconditional():
                    break
                continue
            # An opening must come after every rule that singles something out.
            refusal = None
            if rule.verdict in (JUMP, GOTO) and rule.leads_on(opening) and self.lists_what_is_allowed(rule.target):
                found += self.places(rule.target, opening, drops and rule.verdict == GOTO, (*callers, name))
            if rule.is_unconditional() and rule.verdict != JUMP:
                return found
        if refusal is None and drops:
            refusal = (name, None)
        return [*found, refusal] if refusal else found

    def refuses(self, rule: Rule) -> bool:
        """A jump to a chain that only logs and refuses is a refusal too."""
        if rule.verdict not in (JUMP, GOTO):
            return rule.verdict == REFUSE
        deciding = [each for each in self.chains.get(rule.target, []) if each.verdict and not each.text]
        return all(each.verdict == REFUSE for each in deciding) and any(each.is_unconditional() for each in deciding)

    def lists_what_is_allowed(self, name: str) -> bool:
        """A chain that returns what is within a rate, and drops the rest, must not accept anything."""
        return any(
            rule.verdict in (ACCEPT, JUMP, GOTO) or (rule.verdict == RETURN and rule.is_specific)
            for rule in self.chains.get(name, [])
            if not rule.text
        )
