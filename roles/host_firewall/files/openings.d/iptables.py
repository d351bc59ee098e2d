"""The filter table of iptables, in either back end. It has no JSON, so this reads the listing of its own arguments."""

import shlex
from ipaddress import IPv4Network
from pathlib import Path

from chains import ACCEPT, GOTO, JUMP, REFUSE, RETURN, Rule, Table
from host import NFT, TAG, Opening, Wanted, attempt, has_program, run

LEGACY_TABLES = Path("/proc/net/ip_tables_names")
VERDICTS = {"ACCEPT": ACCEPT, "DROP": REFUSE, "REJECT": REFUSE, "RETURN": RETURN}
HOOKS = {"INPUT": "input", "FORWARD": "forward"}


def find(wanted: Wanted, has_own_policies: bool) -> list["Iptables"]:
    """It asks only a back end that is in use, since asking the legacy one would load it."""
    programs = {}
    if LEGACY_TABLES.exists() and "filter" in LEGACY_TABLES.read_text().split():
        programs["iptables-legacy"] = False
    # The bundle's nft would crash in printing that table, as it loads the host's extensions of iptables.
    if has_program("iptables") and "table ip filter" in run(NFT, "list", "tables").splitlines():
        programs["iptables-nft"] = True
    found = []
    for name, is_in_nftables in programs.items():
        program = name
        if not has_program(name):
            program = "iptables"
            if ("nf_tables" in (attempt(program, "--version") or "")) != is_in_nftables:
                continue
        # It refuses a table of that name which nft has made.
        listing = attempt(program, "--wait", "--list-rules")
        if listing and "-P INPUT" in listing:
            found.append(Iptables(wanted, program, listing, is_in_nftables, has_own_policies))
    return found


def read_option(rule: Rule, option: str, values: list[str], negated: bool) -> None:
    if option in ("-m", "--comment"):
        return
    if option in ("-i", "-o", "-d", "--dst-type"):
        rule.sorts = True
    elif negated:
        rule.is_specific = True
    elif option == "-p":
        rule.limit_to(set(values))
    elif option == "-s" and "." not in values[0].partition("/")[2]:
        rule.sources = [IPv4Network(values[0])]
    elif option in ("--state", "--ctstate"):
        rule.is_partial = True
        if "NEW" not in values[0].split(","):
            rule.limit_to(set())
    elif option in ("--limit", "--limit-burst") or (option, values[1:]) == ("--tcp-flags", ["SYN"]):
        rule.is_partial = True
    else:
        rule.is_specific = True


def read_rule(handle: int, words: list[str], chains: set[str]) -> Rule:
    rule = Rule(handle)
    while words:
        negated = words[0] == "!"
        option, *words = words[negated:]
        if option in ("-j", "-g"):
            rule.verdict = VERDICTS.get(words[0], "")
            if words[0] in chains:
                rule.verdict = JUMP if option == "-j" else GOTO
                rule.target = words[0]
            break
        count = next((i for i, word in enumerate(words) if word == "!" or word.startswith("-")), len(words))
        if option == "--comment":
            count = 1
        read_option(rule, option, words[:count], negated)
        words = words[count:]
    return rule


def arguments(opening: Opening) -> str:
    if opening.inbound:
        return f"-i {opening.inbound}"
    if opening.outbound:
        return f"-o {opening.outbound}"
    return f"-s {opening.source} -p {opening.protocol} --dport {opening.port}"


class Iptables:
    def __init__(
        self, wanted: Wanted, program: str, listing: str, is_in_nftables: bool, has_own_policies: bool
    ) -> None:
        self.wanted = wanted
        self.program = program
        self.is_in_nftables = is_in_nftables
        self.table = Table()
        lines = [line.split(" ", 2) for line in listing.splitlines() if line.startswith("-")]
        for command, chain, *rest in lines:
            # ufw is opened through its own command.
            if command in ("-P", "-N") and not chain.startswith("ufw-"):
                self.table.chains[chain] = []
            if command == "-P" and chain in HOOKS:
                self.table.hooks[chain] = (HOOKS[chain], has_own_policies and rest == ["DROP"])
        # So is a firewalld that uses iptables.
        if "-N INPUT_direct" in listing and "-N IN_" in listing:
            self.table.hooks.clear()
        names = set(self.table.chains)
        for command, chain, *rest in lines:
            if command == "-A" and chain in names:
                self.add_rule(chain, "".join(rest), names)

    def add_rule(self, chain: str, text: str, chains: set[str]) -> None:
        """A rule's handle is its number among the host's own, which is its number once Airlift's are deleted."""
        rules = self.table.chains[chain]
        last = rules[-1] if rules else Rule(0)
        words = shlex.split(text)
        if TAG in words:
            rule = Rule(last.handle)
            rule.text = text
        else:
            rule = read_rule(last.handle + 1, words, chains)
        rules.append(rule)

    def denies_by_default(self) -> bool:
        return self.table.denies_by_default()

    def is_intact(self) -> bool:
        return self.table.is_intact(self.wanted)

    def state(self) -> list[str]:
        return self.table.state(self.wanted)

    def deletions(self) -> list[str]:
        return [f"-D {chain} {rule.text}" for chain, rule in self.table.own_rules()]

    def apply(self) -> None:
        verdict = f"-m comment --comment {TAG} -j ACCEPT"
        plan = self.table.plan(self.wanted)
        appended = [f"-A {chain} {arguments(opening)} {verdict}" for (chain, before), opening in plan if before is None]
        # From the bottom up, so that no insertion changes the number of a later one.
        inserted = [
            f"-I {chain} {before} {arguments(opening)} {verdict}"
            for (chain, before), opening in sorted(plan, key=lambda entry: entry[0][1] or 0, reverse=True)
            if before is not None
        ]
        self.load(self.deletions() + appended + inserted)

    def undo(self) -> None:
        self.load(self.deletions())

    def load(self, commands: list[str]) -> None:
        if commands:
            run(f"{self.program}-restore", "--wait", "--noflush", text="\n".join(["*filter", *commands, "COMMIT\n"]))
