"""firewalld, through D-Bus, since each start of firewall-cmd takes a third of a second.

Each change is made to the running firewall and to the permanent one. So it needs no reload, which would drop the
host's own runtime rules.
"""

import shlex
from ipaddress import IPv4Network
from pathlib import Path

from host import Opening, Wanted, attempt, has_program, run

CONFIG_DIR = Path("/etc/firewalld")
SERVICE = "org.fedoraproject.FirewallD1"
ROOT = "/org/fedoraproject/FirewallD1"
# Rich rules have no comment, so this marks Airlift's. It also puts them after the zone's own.
PRIORITY = 'priority="32079"'
# This zone accepts and forwards all, which for Airlift's interfaces its own rules have filtered.
TRUSTED = "trusted"
GUEST_ZONES = ("docker", "libvirt", "libvirt-routed", "nm-shared")


def call(path: str, interface: str, method: str, *arguments: str | int) -> list[str]:
    """Returns the reply's words after its signature. An array is its length and then its elements."""
    signature = "".join("i" if isinstance(argument, int) else "s" for argument in arguments)
    command = ["busctl", "--auto-start=no", "call", SERVICE, path, SERVICE + interface, method, signature]
    return shlex.split(run(*command, *map(str, arguments)))[1:]


def running(method: str, *arguments: str | int) -> list[str]:
    return call(ROOT, ".zone", method, *arguments)


class PermanentZone:
    def __init__(self, name: str) -> None:
        (self.path,) = call(f"{ROOT}/config", ".config", "getZoneByName", name)

    def call(self, method: str, *arguments: str) -> list[str]:
        return call(self.path, ".config.zone", method, *arguments)


def rich_rule(opening: Opening) -> str:
    port = f'port port="{opening.port}" protocol="{opening.protocol}"'
    return f'rule {PRIORITY} family="ipv4" source address="{opening.source}" {port} accept'


def own(rules: list[str]) -> set[str]:
    return {rule for rule in rules if PRIORITY in rule}


def active_zones() -> dict[str, dict[str, list[str]]]:
    """Returns the "interfaces" and the "sources" of each zone that has any."""
    words = iter(running("getActiveZones"))
    zones: dict[str, dict[str, list[str]]] = {}
    for _ in range(int(next(words))):
        zone = zones.setdefault(next(words), {})
        for _ in range(int(next(words))):
            kind = next(words)
            zone[kind] = [next(words) for _ in range(int(next(words)))]
    return zones


def may_overlap(source: str, opening: Opening) -> bool:
    try:
        return IPv4Network(source, strict=False).overlaps(IPv4Network(opening.source))
    except ValueError:
        return source.startswith("ipset:")


def allows_something(zone: str) -> bool:
    """A zone of sources that allows nothing is a block list."""
    rules = [rule for rule in running("getRichRules", zone) if rule.endswith("accept") and PRIORITY not in rule]
    return bool(rules) or running("getServices", zone) != ["0"] or running("getPorts", zone) != ["0"]


def unit_state() -> str:
    return (attempt("systemctl", "show", "--value", "--property=SubState", "firewalld.service") or "").strip()


class Firewalld:
    def __init__(self, wanted: Wanted) -> None:
        self.wanted = wanted
        state = unit_state() if CONFIG_DIR.exists() else "dead"
        self.is_running = state.startswith(("running", "reload"))
        self.is_starting = state.startswith("start")

    def plan(self) -> dict[str, set[str]]:
        """Returns the rules for each zone in which the openings' traffic may arrive."""
        zones = active_zones()
        (default,) = call(ROOT, "", "getDefaultZone")
        plan = {}
        for name in sorted({default, *zones} - {TRUSTED, *GUEST_ZONES}):
            openings = self.wanted.ports
            if name != default and not zones[name].get("interfaces"):
                sources = zones[name].get("sources", []) if allows_something(name) else []
                openings = [each for each in openings if any(may_overlap(source, each) for source in sources)]
            plan[name] = {rich_rule(opening) for opening in openings}
        return plan

    def denies_by_default(self) -> bool:
        # It loads its rules before it counts as active, and nothing wakes the guard after that.
        return self.is_running or self.is_starting

    def lacking(self) -> list[str]:
        if not self.is_running:
            return []
        zones = [zone for zone, rules in self.plan().items() if own(running("getRichRules", zone)) != rules]
        return zones + [name for name in self.wanted.interfaces if running("getZoneOfInterface", name) != [TRUSTED]]

    def is_intact(self) -> bool:
        return not self.lacking()

    def state(self) -> list[str]:
        return [f"firewalld lacks the rules of {name}" for name in self.lacking()]

    def apply(self) -> None:
        if not self.is_running:
            return
        set_rules(self.plan())
        trusted = PermanentZone(TRUSTED)
        for name in self.wanted.interfaces:
            if name not in trusted.call("getInterfaces"):
                trusted.call("addInterface", name)
            if running("getZoneOfInterface", name) != [TRUSTED]:
                running("changeZoneOfInterface", TRUSTED, name)

    def undo(self) -> None:
        if not self.is_running:
            self.undo_offline()
            return
        set_rules({})
        trusted = PermanentZone(TRUSTED)
        for name in self.wanted.interfaces:
            if name in trusted.call("getInterfaces"):
                trusted.call("removeInterface", name)
            if running("getZoneOfInterface", name) == [TRUSTED]:
                running("removeInterface", TRUSTED, name)

    def undo_offline(self) -> None:
        if not has_program("firewall-offline-cmd"):
            return
        for path in CONFIG_DIR.glob("zones/*.xml"):
            text = path.read_text(errors="replace")
            command = ("firewall-offline-cmd", f"--zone={path.stem}")
            if PRIORITY in text:
                for rule in own(run(*command, "--list-rich-rules").splitlines()):
                    run(*command, f"--remove-rich-rule={rule}")
            for name in self.wanted.interfaces:
                if path.stem == TRUSTED and f'"{name}"' in text:
                    run(*command, f"--remove-interface={name}")


def set_rules(plan: dict[str, set[str]]) -> None:
    """Makes these Airlift's only rules, in all zones."""
    for name in call(f"{ROOT}/config", ".config", "getZoneNames")[1:]:
        zone = PermanentZone(name)
        has, wants = own(zone.call("getRichRules")), plan.get(name, set())
        for rule in sorted(wants - has):
            zone.call("addRichRule", rule)
        for rule in has - wants:
            zone.call("removeRichRule", rule)
    for name in running("getZones")[1:]:
        has, wants = own(running("getRichRules", name)), plan.get(name, set())
        for rule in sorted(wants - has):
            running("addRichRule", name, rule, 0)
        for rule in has - wants:
            running("removeRichRule", name, rule)
