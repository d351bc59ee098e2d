"""A ufw that the host has turned on itself."""

from pathlib import Path

from host import TAG, Wanted, has_program, run

CONFIG_DIR = Path("/etc/ufw")
ANYWHERE = "0.0.0.0/0"

# The arguments of ufw that add a rule.
Arguments = tuple[str, ...]


def lines_of(name: str) -> list[str]:
    path = CONFIG_DIR / name
    return path.read_text(errors="replace").splitlines() if path.exists() else []


def for_port(protocol: str, source: str, port: str) -> Arguments:
    return ("allow", "proto", protocol, "from", source.removesuffix("/32"), "to", "any", "port", port)


def for_interface(name: str, routed: bool) -> Arguments:
    return ("route",) * routed + ("allow", "in", "on", name)


def read_rules() -> dict[Arguments, bool]:
    """Tells of each rule that matches as one of Airlift's could, whatever its action, whether it is Airlift's."""
    rules = {}
    for line in lines_of("user.rules"):
        match line.split():
            case ["###", "tuple", "###", action, protocol, port, "0.0.0.0/0", _, source, direction, *comment]:
                is_own = comment == [f"comment={TAG.encode().hex()}"]
                if direction == "in" and not action.startswith("route:"):
                    rules[for_port(protocol, source, port)] = is_own
                elif direction.startswith("in_") and (protocol, port, source) == ("any", "any", ANYWHERE):
                    rules[for_interface(direction.removeprefix("in_"), action.startswith("route:"))] = is_own
    return rules


class Ufw:
    def __init__(self, wanted: Wanted) -> None:
        self.is_enabled = "ENABLED=yes" in lines_of("ufw.conf") and has_program("ufw")
        self.is_ours_to_open = self.is_enabled and wanted.opens_ufw
        self.wanted = [for_port(each.protocol, each.source, str(each.port)) for each in wanted.ports]
        self.wanted += [for_interface(name, routed) for name in wanted.interfaces for routed in (False, True)]

    def denies_by_default(self) -> bool:
        return self.is_enabled

    def is_intact(self) -> bool:
        """ufw keeps its rules over a boot and a reload. One that was deleted is drift."""
        return True

    def state(self) -> list[str]:
        if not self.is_ours_to_open:
            return []
        return ["ufw", *(" ".join(rule) for rule, is_own in read_rules().items() if is_own)]

    def apply(self) -> None:
        if not self.is_ours_to_open:
            return
        delete_all_but(self.wanted)
        # ufw would replace a rule of the host's that matches the same, so that one is left to decide.
        present = read_rules()
        for rule in self.wanted:
            if rule not in present:
                run("ufw", *rule, "comment", TAG)

    def undo(self) -> None:
        if has_program("ufw"):
            delete_all_but([])


def delete_all_but(wanted: list[Arguments]) -> None:
    for rule, is_own in read_rules().items():
        if is_own and rule not in wanted:
            verb = rule.index("allow")
            run("ufw", *rule[:verb], "delete", *rule[verb:])
