---
argument_specs:
  main:
    short_description: Opens a service's ports in the host's own firewall
    description: It only adds rules, after the host's own, in nftables, iptables, firewalld or ufw.
    options:
      host_firewall_openings:
        description: The connections to allow.
        type: list
        elements: dict
        required: true
        options:
          protocol:
            description: The transport protocol.
            type: str
            required: true
            choices: [tcp, udp]
          source:
            description: The IPv4 range from which to allow connections.
            type: str
            required: true
          port:
            description: The destination port.
            type: int
            required: true
      host_firewall_interfaces:
        description: Interfaces on which to allow all traffic, because Airlift's own rules filter it.
        type: list
        elements: str
        default: []
      host_firewall_opens_ufw:
        description: Whether to add rules to ufw. Set it to false if another role manages ufw.
        type: bool
        default: true
      host_firewall_default_deny:
        description: Whether a host that has no firewall gets one, which lets in only SSH and the openings.
        type: bool
        default: false
      host_firewall_ssh_port:
        description: The sshd port through which Airlift is connected, which that firewall must leave open.
        type: int
        default: 22
