---
argument_specs:
  main:
    short_description: Has the host itself restore Airlift's firewall rules after a flush
    description: >-
      It guards each table that airlift.host.firewall has loaded in this run, so it comes last. A table that is no
      longer wanted is thus out of its care before the agent removes it.
    options:
      firewall_guard_iptables_scripts:
        type: list
        elements: str
        description: Scripts that keep rules in iptables. They take the arguments intact and restore.
