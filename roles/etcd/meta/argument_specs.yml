---
argument_specs:
  main:
    short_description: Installs one etcd member, and neither starts nor restarts it
    description: >-
      Airlift decides when a member may found a cluster, start, restart and admit clients,
      because those depend on the other members.
    options:
      airlift_private_address: {type: str, required: true, description: The address to listen on.}
      airlift_vpc_range: {type: str, required: true, description: The only sources that may connect.}
      etcd_public: {type: bool, required: true, description: Whether the client port serves gRPC alone.}
      etcd_public_address: {type: str, required: true, description: Where anyone may reach the client port; may be empty.}
      etcd_name: {type: str, required: true, description: The member's name.}
      etcd_ca_certificate: {type: str, required: true, description: The cluster's CA certificate.}
      etcd_peer_name: {type: str, required: true, description: The common name that a peer must show.}
      etcd_server_pem: {type: str, required: true, no_log: true, description: Certificate and key for clients.}
      etcd_peer_pem: {type: str, required: true, no_log: true, description: Certificate and key for peers.}
