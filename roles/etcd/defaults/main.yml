---
etcd_site_certificate: false
