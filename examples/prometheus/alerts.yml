# Alert rules for the scrape jobs of docs/fleet.md: "airlift" for the daemons, and "etcd" for the members that they list.
# Several daemons report the same values for a service, so those rules aggregate over the daemons.
groups:
  - name: airlift
    rules:
      - alert: AirliftDown
        expr: up{job="airlift"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The Airlift daemon at {{ $labels.instance }} does not answer.
          description: Clusters keep running, but without a daemon nothing repairs them. Look at its journal.
      - alert: AirliftStoreNotWritable
        expr: airlift_store_writable == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The Airlift daemon at {{ $labels.instance }} cannot write to its database.
          description: It can change and repair nothing. `airlift status` has the cause.
      - alert: AirliftServiceNotReconciled
        expr: max by (kind, name, id) (airlift_service_reconciled) == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.name }} has not matched its spec for 30 minutes."
          description: "`airlift status` has the cause and the remedy."
      - alert: AirliftClusterDegraded
        expr: max by (name, id) (airlift_etcd_healthy_members) < max by (name, id) (airlift_etcd_members)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The cluster {{ $labels.name }} has only {{ $value }} healthy members.
          description: "`airlift status` names the hosts."
      - alert: AirliftClusterHasNoLeader
        expr: max by (name, id) (airlift_etcd_has_leader) == 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: Airlift finds no leader in the cluster {{ $labels.name }}.
          description: The cluster has lost its quorum, or Airlift cannot reach its hosts. `airlift status` tells which.
      - alert: AirliftSnapshotTooOld
        # This suits the default backup.interval of 24h.
        expr: min by (name, id) (airlift_etcd_snapshot_age_seconds) > 26 * 3600
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The cluster {{ $labels.name }} has had no snapshot for over 26 hours.
          description: "`airlift etcd snapshot` saves one, or says why it cannot."
      - alert: AirliftBackupTargetDown
        expr: max by (name, id) (airlift_backup_target_up) == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The backup target {{ $labels.name }} has taken no copies for 30 minutes.
          description: "`airlift status` has the cause."
      - alert: AirliftCertificateExpiresSoon
        expr: max by (kind, name, id, certificate) (airlift_certificate_expiry_timestamp_seconds) - time() < 14 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.certificate }} certificate of {{ $labels.name }} expires within 14 days.
          description: Airlift renews a member's by itself, unless it is paused or cannot reach the host. A CA needs you.
      - alert: AirliftVpnDown
        expr: max by (name, id) (airlift_vpn_serving) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The VPN server {{ $labels.name }} does not serve.
          description: "`airlift status` has the cause, and `airlift logs` the server's journal."

  - name: airlift-etcd
    rules:
      - alert: EtcdMemberDown
        expr: up{job="etcd"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The member of {{ $labels.name }} on {{ $labels.machine }} does not answer.
          description: If its host is gone for good, `airlift etcd replace` moves it.
      - alert: EtcdMemberHasNoLeader
        expr: etcd_server_has_leader{job="etcd"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The member of {{ $labels.name }} on {{ $labels.machine }} has no leader.
          description: It is cut off from the others, or the cluster has lost its quorum.
      - alert: EtcdLeaderChangesOften
        # A rolling restart changes the leader once or twice.
        expr: max by (name, id) (increase(etcd_server_leader_changes_seen_total{job="etcd"}[15m])) > 4
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The cluster {{ $labels.name }} keeps electing new leaders.
          description: Look for slow disks and a slow network. The spec's tuning can raise the timeouts.
      - alert: EtcdDatabaseNearQuota
        expr: etcd_mvcc_db_total_size_in_bytes{job="etcd"} / etcd_server_quota_backend_bytes{job="etcd"} > 0.85
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The database of {{ $labels.name }} on {{ $labels.machine }} fills over 85% of its quota.
          description: At the quota, etcd takes no more writes. Delete keys, or raise the spec's quotaGiB.
      - alert: EtcdSlowDisk
        expr: histogram_quantile(0.99, rate(etcd_disk_wal_fsync_duration_seconds_bucket{job="etcd"}[5m])) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The disk of {{ $labels.machine }} takes over half a second to sync the log of {{ $labels.name }}.
          description: Writes wait for that, and the leader may be lost. Give etcd a faster disk, or one of its own.
      - alert: EtcdProposalsFail
        expr: rate(etcd_server_proposals_failed_total{job="etcd"}[10m]) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Writes to {{ $labels.name }} keep failing on {{ $labels.machine }}.
          description: Look for elections, a lost quorum or an overloaded leader in `airlift logs`.
