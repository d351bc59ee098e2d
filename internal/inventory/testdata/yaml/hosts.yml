# The same hosts as in ../ini, without a group "all" at the top.
ungrouped:
  hosts:
    gateway: &common
      ansible_host: 10.20.1.5
      ansible_user: admin
      ansible_ssh_private_key_file: ~/.ssh/deploy.pem
site:
  vars:
    zone: west
    owner: platform
    ansible_user: deploy
    ansible_ssh_private_key_file: ~/.ssh/deploy.pem
  children:
    db:
      hosts:
        db[01:03]: {rack: row 1, ansible_ssh_user: postgres}
        10.20.1.20:2222:
          rack: b
      vars:
        zone: east
        tier: gold
    etcd:
      hosts:
        node1:
          <<: *common
          ansible_user: deploy
          ansible_ssh_host: 203.0.113.7
          ansible_ssh_port: 2200
          ip: 10.20.1.31
          backup: yes
        db01:
