# The demo's network and its three hosts.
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
metadata: {name: vm-1}
spec: {vpcSubnetId: app, privateIpv4: 10.20.1.11, ssh: {privateKeyId: ops}}
---
apiVersion: v1
kind: Machine
metadata: {name: vm-2}
spec: {vpcSubnetId: app, privateIpv4: 10.20.1.12, ssh: {privateKeyId: ops}}
---
apiVersion: v1
kind: Machine
metadata: {name: vm-3}
spec: {vpcSubnetId: app, privateIpv4: 10.20.1.13, ssh: {privateKeyId: ops}}
