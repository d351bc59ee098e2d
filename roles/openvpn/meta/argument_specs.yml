---
argument_specs:
  main:
    short_description: Installs a VPN server, and starts only the keeper of its access rules
    description: >-
      Airlift publishes the keys and the users' access itself, so that a change of users needs no run,
      and it starts OpenVPN and nginx once their keys are there.
    options:
      airlift_private_address:
        description: The host's address in the VPC.
        type: str
        required: true
      airlift_vpc_range:
        description: The only sources that may reach private ports.
        type: str
        required: true
      openvpn_installation:
        description: Whether the programs are the system's packages, or run from a layer.
        type: str
        required: true
        choices: [packages, portable]
      openvpn_public_address:
        description: The floating IP; empty for a private server.
        type: str
        required: true
      openvpn_port:
        description: OpenVPN's port.
        type: int
        required: true
      openvpn_protocol:
        description: OpenVPN's protocol.
        type: str
        required: true
        choices: [udp, tcp]
      openvpn_tunnel_network:
        description: The tunnel's IPv4 network and netmask.
        type: str
        required: true
      openvpn_tunnel_ipv6:
        description: The tunnel's /64 up to its "::"; empty for none.
        type: str
        required: true
      openvpn_tunnel_mtu:
        description: The MTU inside the tunnel.
        type: int
        required: true
      openvpn_largest_tcp_packet:
        description: The size to which TCP's packets are limited inside the tunnel.
        type: int
        required: true
      openvpn_links_port:
        description: The port at which nginx serves download links.
        type: int
        required: true
      openvpn_ssh_port:
        description: The sshd port through which Airlift is connected.
        type: int
        required: true
      openvpn_private_ports:
        description: The addons' ports, which are opened to the VPC only. Each has a port and a protocol.
        type: list
        elements: dict
        required: true
