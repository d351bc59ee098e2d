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
      etcd_public: {type: bool, required: true, description: Whether to listen for clients on every address.}
      etcd_public_address: {type: str, required: true, description: The host's public address; may be empty.}
      etcd_outsiders: {type: list, elements: str, required: true, description: More sources of clients.}
      etcd_http_port: {type: int, required: true, description: The port of the HTTP paths.}
      etcd_client_certificates: {type: bool, required: true, description: Whether a client must show a certificate.}
      etcd_quota_gib: {type: int, required: true, description: The size at which etcd refuses writes.}
      etcd_data_dir: {type: str, required: true, description: The data directory; its parent must exist.}
      etcd_name: {type: str, required: true, description: The member's name.}
      etcd_ca_certificate: {type: str, required: true, description: The cluster's CA certificate.}
      etcd_peer_name: {type: str, required: true, description: The common name that a peer must show.}
      etcd_server_pem: {type: str, required: true, no_log: true, description: Certificate and key for clients.}
      etcd_peer_pem: {type: str, required: true, no_log: true, description: Certificate and key for peers.}
