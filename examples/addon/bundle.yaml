# The built-in bundle, and one addon. docs/addons.md walks through it.
formatVersion: 1
builtIn: true
components:
  - name: process_exporter
    version: "0.8"
    addon:
      role: process_exporter
    debian:
      suite: trixie
      packages: [prometheus-process-exporter]
      programs:
        process-exporter: {path: usr/bin/prometheus-process-exporter}
      versionCommand: [process-exporter, --version]
