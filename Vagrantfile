# A provisioner and four bare nodes with no way out. `make vagrant` drives it: see docs/vagrant.md.

def setting(name, default)
  ENV.fetch(name, "").empty? ? default : ENV[name]
end

# These addresses are also in image/vagrant/machines.yaml.
MACHINES = {
  "provisioner" => { vpc: "10.20.1.10", public: "203.0.113.20" },
  "etcd-1" => { vpc: "10.20.1.11" },
  "etcd-2" => { vpc: "10.20.1.12" },
  "etcd-3" => { vpc: "10.20.1.13" },
  "vpn" => { vpc: "10.20.1.14", public: "203.0.113.10" },
}.freeze

# Vagrant logs in through a first adapter, which by default is NAT to wherever the host can reach.
def close_first_adapter(node)
  node.vm.provider :libvirt do |libvirt|
    libvirt.management_network_name = "airlift-management"
    libvirt.management_network_address = "192.168.177.0/24"
    libvirt.management_network_mode = "none"
  end
  node.vm.provider :virtualbox do |virtualbox|
    # Here that adapter has to be NAT. Bound to loopback, it can send nothing off the host.
    virtualbox.customize ["modifyvm", :id, "--nat-bind-ip1", "127.0.0.1", "--nat-localhostreachable1", "off"]
    virtualbox.auto_nat_dns_proxy = false
  end
end

# A bare switch, on which the host has no address.
def plug_in(node, network, address)
  node.vm.network :private_network, ip: address, netmask: "255.255.255.0",
    libvirt__network_name: "airlift-#{network}", libvirt__forward_mode: "veryisolated", libvirt__dhcp_enabled: false,
    virtualbox__intnet: "airlift-#{network}"
end

Vagrant.configure("2") do |config|
  config.vm.box = setting("AIRLIFT_BOX", "airlift/bare")
  config.vm.box_url = "file://#{__dir__}/dist/airlift.box" if config.vm.box == "airlift/bare"
  config.vm.box_check_update = false
  config.vm.boot_timeout = 600
  config.vm.synced_folder ".", "/vagrant", disabled: true

  config.vm.provider :libvirt do |libvirt|
    libvirt.default_prefix = "airlift-"
    libvirt.cpus = 1
    libvirt.memory = 1024
    libvirt.graphics_type = "none"
    libvirt.driver = setting("AIRLIFT_DRIVER", "kvm")
    if libvirt.driver == "qemu"
      # An emulator cannot offer the host's CPU.
      libvirt.cpu_mode = "custom"
      libvirt.cpu_model = "qemu64"
    end
  end
  config.vm.provider :virtualbox do |virtualbox|
    virtualbox.cpus = 1
    virtualbox.memory = 1024
    virtualbox.linked_clone = true
  end

  MACHINES.each do |name, addresses|
    config.vm.define name, primary: name == "provisioner" do |node|
      node.vm.hostname = name
      close_first_adapter(node)
      addresses.each { |network, address| plug_in(node, network, address) }
    end
  end

  # The same box with Vagrant's usual NAT. It shows that the probe for egress finds a way out where there is one.
  config.vm.define "control", autostart: false
end
