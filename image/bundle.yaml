# What `airlift bundle build` puts in a bundle. Each component becomes one layer.
# docs/bundle.md describes the fields. After a change of versions or packages, run `make lock`.
formatVersion: 1
components:
  # The runtime brings its own Python, C library and locale, so it runs on any host.
  - name: ansible
    version: "2.19"
    debian:
      suite: trixie
      packages: [ansible-core, python3, libc-bin]
      programs:
        python3: {path: usr/bin/python3.13, arguments: [-E, -s, -B]}
      trees:
        lib: [usr/lib/locale, usr/lib/python3.13]
        lib/python3/dist-packages:
          - usr/lib/python3/dist-packages/ansible
          - usr/lib/python3/dist-packages/jinja2*
          - usr/lib/python3/dist-packages/markupsafe
          - usr/lib/python3/dist-packages/packaging
          - usr/lib/python3/dist-packages/resolvelib
          - usr/lib/python3/dist-packages/yaml
      # A run never uses the network, so OpenSSL goes too.
      exclude:
        - lib/python3.13/_pyrepl
        - lib/python3.13/pydoc_data
        - lib/python3.13/sitecustomize.py
        - lib/python3.13/test
        - lib/python3.13/turtle.py
        - lib/python3.13/unittest
        - lib/python3.13/lib-dynload/*test*
        - lib/python3.13/lib-dynload/_codecs_*
        - lib/python3.13/lib-dynload/_dbm.*
        - lib/python3.13/lib-dynload/_hashlib.*
        - lib/python3.13/lib-dynload/_sqlite3.*
        - lib/python3.13/lib-dynload/_ssl.*
        - lib/python3.13/lib-dynload/readline.*
        - lib/python3.13/lib-dynload/xx*
        - lib/python3/dist-packages/ansible/galaxy/data
      python:
        standardLibrary: lib/python3.13
        packages: lib/python3/dist-packages
        commands: {ansible-playbook: ansible.cli.playbook}
      versionCommand: [ansible-playbook, --version]

  - name: nftables
    version: "1.1"
    debian:
      suite: trixie
      packages: [nftables]
      programs:
        nft: {path: usr/sbin/nft}
      versionCommand: [nft, --version]

  # It unpacks the other layers several times faster than a host's gzip, by whose name tar calls it.
  - name: igzip
    version: "2.31"
    debian:
      suite: trixie
      packages: [isal]
      programs:
        gzip: {path: usr/bin/igzip}
      versionCommand: [gzip, --version]

  - name: etcd
    version: 3.6.17
    default: true
    go: &etcd
      programs: {etcd: go.etcd.io/etcd/server/v3}
  - name: etcd
    version: 3.7.4
    go: *etcd

  - name: etcd-tools
    version: 3.6.17
    default: true
    go: &etcd-tools
      programs:
        etcdctl: go.etcd.io/etcd/etcdctl/v3
        etcdutl: go.etcd.io/etcd/etcdutl/v3
  - name: etcd-tools
    version: 3.7.4
    go: *etcd-tools

  - name: node_exporter
    version: 1.12.1
    go:
      programs: {node_exporter: github.com/prometheus/node_exporter}
      versionVariable: github.com/prometheus/common/version.Version

  # A VPN server installs these with its own apt. python3 is for ufw and for the keeper of access.
  - name: openvpn
    version: "2.6"
    repository: &openvpn
      suite: bookworm
      osRelease: debian-12
      packages: [openvpn, easy-rsa, nginx, ufw, python3]
  - name: openvpn
    version: "2.6"
    repository: {<<: *openvpn, suite: trixie, osRelease: debian-13}

  # On any other host a VPN server runs these, and its keeper on the runtime's Python. easy-rsa needs the last four.
  - name: openvpn-portable
    version: "2.6"
    debian:
      suite: trixie
      packages: [openvpn, easy-rsa, nginx, openssl, grep, mawk, sed]
      programs:
        openvpn: {path: usr/sbin/openvpn}
        nginx: {path: usr/sbin/nginx}
        openssl: {path: usr/bin/openssl}
        awk: {path: usr/bin/mawk}
        grep: {path: usr/bin/grep}
        sed: {path: usr/bin/sed}
      trees:
        share: [usr/share/easy-rsa]
      versionCommand: [openvpn, --version]
