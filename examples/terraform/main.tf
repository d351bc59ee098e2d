# A cluster and a VPN server on registered Machines. Apply ../machines.yaml and floating-ip.yaml with airlift first:
# the provider can describe neither a Machine nor an address that you route yourself.
terraform {
  required_providers {
    kvindo = { source = "registry.terraform.io/kvindo/kvindo" }
  }
}

variable "endpoint" {
  description = "The daemon's --listen address, as a URL."
  type        = string
  # Left empty, the provider would call its maker's servers.
  validation {
    condition     = can(regex("^https?://[^/]+$", var.endpoint))
    error_message = "The endpoint must be like https://airlift.example.com:8420."
  }
}

variable "token" {
  description = "From `airlift token create`."
  type        = string
  sensitive   = true
}

variable "root_password" {
  type      = string
  sensitive = true
}

provider "kvindo" {
  endpoint = var.endpoint
  token    = var.token
}

data "kvindo_vpc_subnet" "app" {
  name = "app"
}

data "kvindo_floating_ip" "gate" {
  name = "gate"
}

resource "kvindo_etcd" "kv" {
  metadata = { name = "kv" }
  spec = {
    root_password = var.root_password
    instances     = [for id in ["a", "b", "c"] : { id = id, vpc_subnet_id = data.kvindo_vpc_subnet.app.id }]
  }
}

resource "kvindo_open_vpn" "gate" {
  metadata = { name = "gate" }
  spec = {
    vpc_subnet_id  = data.kvindo_vpc_subnet.app.id
    floating_ip_id = data.kvindo_floating_ip.gate.id
  }
}

resource "kvindo_open_vpn_user_settings" "staff" {
  metadata = { name = "staff" }
  spec     = { allowed_ipv4_cidrs = [data.kvindo_vpc_subnet.app.spec.ipv4_cidr] }
}

resource "kvindo_open_vpn_user" "laptop" {
  metadata = { name = "laptop-1" }
  spec = {
    open_vpn_id           = kvindo_open_vpn.gate.id
    open_vpn_settings_ids = [kvindo_open_vpn_user_settings.staff.id]
  }
}

output "members" {
  value = kvindo_etcd.kv.status.instances
}

output "profile" {
  value     = kvindo_open_vpn_user.laptop.status.config
  sensitive = true
}
