---
process_exporter_threads: false
