---
argument_specs:
  main:
    short_description: Lets a service through the host's own ufw or nftables rules, and keeps those
    options:
      host_firewall_openings: {type: list, elements: dict, required: true, description: "Protocol, source and port."}
      host_firewall_interfaces: {type: list, elements: str, description: Those whose packets Airlift's rules judge.}
      host_firewall_opens_ufw: {type: bool, required: true, description: False where another role manages ufw.}
