"""Lets a service through the host's own firewall: nftables, iptables, firewalld or ufw.

It only adds rules, after the host's own, so whatever those deny explicitly stays denied. The one argument is:

    apply          make the rules, in a playbook run
    boot, restore  make those that a boot, a flush or a reload has taken
    ssh            follow sshd to another port
    rollback       stop denying by default, since Airlift has not been able to log in again
    intact         exit with 1 if restore has something to do
    state          print the rules, in which a change is drift
    undo           remove them
"""

import sys

import default_deny
import iptables
import nftables
from firewalld import Firewalld
from host import Firewall, ProgramError, Wanted
from ufw import Ufw


def find_firewalls(wanted: Wanted) -> list[Firewall]:
    ufw = Ufw(wanted)
    # While ufw is on, or is another role's to turn on, the policies of iptables are ufw's.
    tables = iptables.find(wanted, has_own_policies=wanted.opens_ufw and not ufw.is_enabled)
    uses_nft_back_end = any(table.is_in_nftables for table in tables)
    return [*nftables.find(wanted, skip_iptables=uses_nft_back_end), *tables, Firewalld(wanted), ufw]


def main(action: str) -> int:
    wanted = Wanted.read()
    own = find_firewalls(wanted)
    deny = default_deny.DefaultDeny(wanted, own)
    firewalls = [*own, deny]
    match action:
        case "apply":
            deny.begin_trial()
            for firewall in firewalls:
                firewall.apply()
        case "boot" | "restore":
            for firewall in firewalls:
                if not firewall.is_intact():
                    firewall.apply()
        case "ssh":
            deny.apply()
        case "rollback":
            deny.roll_back()
        case "intact":
            return int(not all(firewall.is_intact() for firewall in firewalls))
        case "state":
            for firewall in firewalls:
                sys.stdout.writelines(f"{line}\n" for line in firewall.state())
        case "undo":
            for firewall in firewalls:
                firewall.undo()
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1]))
    except ProgramError as error:
        sys.exit(f"cannot open the host's firewall: {error}")
