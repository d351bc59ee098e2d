---
argument_specs:
  main:
    short_description: Installs one etcd member, and neither starts nor restarts it
    description: >-
      Airlift decides when a member may bootstrap a cluster, start, restart and admit clients,
      because those depend on the other members.
    options:
      airlift_private_address:
        description: The address to listen on.
        type: str
        required: true
      airlift_vpc_range:
        description: The only sources that may connect.
        type: str
        required: true
      etcd_public:
        description: Whether to listen for clients on every address.
        type: bool
        required: true
      etcd_public_address:
        description: The host's public address; may be empty.
        type: str
        required: true
      etcd_outsiders:
        description: Ranges outside the VPC from which clients may connect.
        type: list
        elements: str
        required: true
      etcd_http_port:
        description: The port of etcd's HTTP endpoints, such as /health.
        type: int
        required: true
      etcd_client_certificates:
        description: Whether a client must present a certificate.
        type: bool
        required: true
      etcd_site_certificate:
        description: Whether the certificate for clients may be from another CA than the cluster's.
        type: bool
        default: false
      etcd_quota_gib:
        description: The size at which etcd refuses writes.
        type: int
        required: true
      etcd_data_dir:
        description: The data directory; its parent must exist.
        type: str
        required: true
      etcd_version:
        description: The release that is installed, such as 3.6.17.
        type: str
        required: true
      etcd_heartbeat_ms:
        description: The time between the leader's heartbeats.
        type: int
        required: true
      etcd_election_ms:
        description: How long a follower waits for the leader before it stands for election.
        type: int
        required: true
      etcd_history_retention:
        description: How long old revisions are kept, such as 1h.
        type: str
        required: true
      etcd_max_request_bytes:
        description: The largest request that a client may send.
        type: int
        required: true
      etcd_name:
        description: The member's name.
        type: str
        required: true
      etcd_ca_certificate:
        description: The cluster's CA certificate.
        type: str
        required: true
      etcd_peer_name:
        description: The common name that a peer's certificate must have.
        type: str
        required: true
      etcd_server_pem:
        description: Certificate and key for clients.
        type: str
        required: true
        no_log: true
      etcd_peer_pem:
        description: Certificate and key for peers.
        type: str
        required: true
        no_log: true
