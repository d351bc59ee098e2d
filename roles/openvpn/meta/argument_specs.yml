---
argument_specs:
  main:
    short_description: Installs a VPN server, and starts only the keeper of its access rules
    description: >-
      Airlift publishes the keys and the users' access itself, so that a change of users needs no run,
      and it starts OpenVPN and nginx once their keys are there.
    options:
      airlift_private_address: {type: str, required: true, description: The host's address in the VPC.}
      airlift_vpc_range: {type: str, required: true, description: The only sources that may reach private ports.}
      openvpn_public_address: {type: str, required: true, description: The floating IP; empty for no public entry.}
      openvpn_port: {type: int, required: true, description: OpenVPN's port.}
      openvpn_protocol: {type: str, required: true, choices: [udp, tcp], description: OpenVPN's protocol.}
      openvpn_tunnel_network: {type: str, required: true, description: The tunnel's IPv4 network and netmask.}
      openvpn_tunnel_ipv6: {type: str, required: true, description: The tunnel's /64 up to its "::"; empty for none.}
      openvpn_links_port: {type: int, required: true, description: The port at which nginx serves download links.}
      openvpn_ssh_port: {type: int, required: true, description: The port at which Airlift is logged in.}
      openvpn_private_ports: {type: list, elements: int, required: true, description: The addons' ports.}
