# One resource of each kind that the release has, except the key and the token, which commands make.
- {kind: Folder, metadata: {name: team, description: "Ünïcode, 'quotes' and $1"}}
- kind: AccessPolicy
  metadata: {name: reader}
  spec:
    content: '{"rules": [{"action": "read", "resources": ["Etcd"], "when": "labels.team == ''blue''"}]}'
- {kind: User, metadata: {name: reader}, spec: {accessPolicyIds: [reader]}}
- {kind: Vpc, metadata: {name: site}, spec: {ipv4Cidr: 10.20.0.0/16}}
- {kind: VpcSubnet, metadata: {name: app}, spec: {vpcId: site, ipv4Cidr: 10.20.1.0/24}}
- kind: Machine
  metadata: {name: vm-1, labels: {rack: a}}
  spec: {vpcSubnetId: app, privateIpv4: 10.20.1.11, ssh: {address: "SSH_ADDRESS", privateKeyId: ops}}
- kind: Etcd
  metadata: {name: kv, folderId: team, labels: {team: blue}}
  spec: {rootPassword: the-first-password, instances: [{id: a, vpcSubnetId: app}]}
- {kind: FloatingIp, metadata: {name: gate}, spec: {address: 203.0.113.10}}
- {kind: OpenVpn, metadata: {name: gate}, spec: {vpcSubnetId: app, floatingIpId: gate}}
- {kind: OpenVpnUserSettings, metadata: {name: staff}, spec: {allowedIpV4Cidrs: [10.20.1.0/24]}}
- {kind: OpenVpnUser, metadata: {name: laptop}, spec: {openVpnId: gate, openVpnSettingsIds: [staff]}}
- kind: Transaction
  metadata: {name: batch}
  spec: {deleteResourcesOnTransactionDelete: true, folders: [{metadata: {name: child}}]}
