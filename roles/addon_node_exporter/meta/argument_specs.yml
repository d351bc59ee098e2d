---
argument_specs:
  main:
    short_description: Runs Prometheus's node_exporter, reachable only from the VPC
    options:
      airlift_private_address:
        description: The address to listen on.
        type: str
        required: true
      airlift_vpc_range:
        description: The only sources that may connect.
        type: str
        required: true
