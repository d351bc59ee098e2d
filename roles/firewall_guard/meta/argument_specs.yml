---
argument_specs:
  main:
    short_description: Installs a service that restores Airlift's firewall rules after a flush
    description: >-
      Run this role last. It guards the tables that airlift.host.firewall has loaded earlier in the same run,
      so it stops guarding a table that is no longer wanted before the agent removes that table.
    options:
      firewall_guard_iptables_scripts:
        description: Scripts that manage iptables rules. Each must accept the arguments "intact" and "restore".
        type: list
        elements: str
        default: []
