kind: Etcd
metadata:
  name: kv
spec:
  instances:
    - {id: a, vpcSubnetId: app}
  addons:
    - name: process_exporter
      version: 0.8.5
      settings:
        process_exporter_programs: [etcd, sshd]
