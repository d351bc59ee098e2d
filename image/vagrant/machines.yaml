# The Vagrantfile's network and nodes.
apiVersion: v1
kind: Vpc
metadata: {name: site}
spec: {ipv4Cidr: 10.20.0.0/16}
---
apiVersion: v1
kind: VpcSubnet
metadata: {name: app}
spec: {vpcId: site, ipv4Cidr: 10.20.1.0/24}
---
apiVersion: v1
kind: Machine
metadata: {name: etcd-1}
spec: {vpcSubnetId: app, privateIpv4: 10.20.1.11, ssh: {user: vagrant, privateKeyId: ops}}
---
apiVersion: v1
kind: Machine
metadata: {name: etcd-2}
spec: {vpcSubnetId: app, privateIpv4: 10.20.1.12, ssh: {user: vagrant, privateKeyId: ops}}
---
apiVersion: v1
kind: Machine
metadata: {name: etcd-3}
spec: {vpcSubnetId: app, privateIpv4: 10.20.1.13, ssh: {user: vagrant, privateKeyId: ops}}
---
apiVersion: v1
kind: Machine
metadata: {name: vpn}
spec: {vpcSubnetId: app, privateIpv4: 10.20.1.14, publicIpv4: 203.0.113.10, ssh: {user: vagrant, privateKeyId: ops}}
