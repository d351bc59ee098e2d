---
argument_specs:
  main:
    short_description: Runs Prometheus's node_exporter for the VPC alone
    options:
      airlift_private_address: {type: str, required: true, description: The address to listen on.}
      airlift_vpc_range: {type: str, required: true, description: The only sources that may connect.}
