# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
tests:
  - name: a healthy site, with a restart that passes, fires nothing
    interval: 1m
    input_series:
      - {series: 'up{job="airlift"}', values: 1x60 0 0 1x30}
      - {series: 'up{job="etcd"}', values: 1x60 0 0 1x30}
      - {series: airlift_store_writable, values: 1x90}
      - {series: airlift_service_reconciled, values: 1x60 0x5 1x30}
      - {series: airlift_etcd_members, values: 3x90}
      - {series: airlift_etcd_healthy_members, values: 3x60 2x5 3x30}
      - {series: airlift_etcd_has_leader, values: 1x61 0 1x30}
      - {series: airlift_etcd_snapshot_age_seconds, values: 82800+60x90}
      - {series: airlift_certificate_expiry_timestamp_seconds, values: 2592000x90}
      - {series: airlift_backup_target_up, values: 1x60 0x5 1x30}
      - {series: airlift_vpn_serving, values: 1x60 0 0 1x30}
      - {series: 'etcd_server_has_leader{job="etcd"}', values: 1x61 0 1x30}
      - {series: 'etcd_server_leader_changes_seen_total{job="etcd"}', values: 1x60 2 3x30}
      - {series: 'etcd_mvcc_db_total_size_in_bytes{job="etcd"}', values: 80x90}
      - {series: 'etcd_server_quota_backend_bytes{job="etcd"}', values: 100x90}
      - {series: 'etcd_disk_wal_fsync_duration_seconds_bucket{job="etcd", le="0.016"}', values: 0+100x90}
      - {series: 'etcd_disk_wal_fsync_duration_seconds_bucket{job="etcd", le="+Inf"}', values: 0+100x90}
      - {series: 'etcd_server_proposals_failed_total{job="etcd"}', values: 0x60 40x30}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[90m])', eval_time: 90m, exp_samples: []}

  - name: each fault fires its alert once, though two daemons report it
    interval: 1m
    input_series:
      - {series: 'up{job="airlift"}', values: 0x90}
      - {series: 'up{job="etcd"}', values: 0x90}
      - {series: airlift_store_writable, values: 0x90}
      - {series: 'airlift_service_reconciled{instance="one"}', values: 0x90}
      - {series: 'airlift_service_reconciled{instance="two"}', values: 0x90}
      - {series: 'airlift_etcd_members{instance="one"}', values: 3x90}
      - {series: 'airlift_etcd_members{instance="two"}', values: 3x90}
      - {series: 'airlift_etcd_healthy_members{instance="one"}', values: 2x90}
      - {series: 'airlift_etcd_healthy_members{instance="two"}', values: 2x90}
      - {series: airlift_etcd_has_leader, values: 0x90}
      - {series: airlift_etcd_snapshot_age_seconds, values: 93600+60x90}
      - {series: airlift_certificate_expiry_timestamp_seconds, values: 864000x90}
      - {series: airlift_backup_target_up, values: 0x90}
      - {series: airlift_vpn_serving, values: 0x90}
      - {series: 'etcd_server_has_leader{job="etcd"}', values: 0x90}
      - {series: 'etcd_server_leader_changes_seen_total{job="etcd"}', values: 0+1x90}
      - {series: 'etcd_mvcc_db_total_size_in_bytes{job="etcd"}', values: 90x90}
      - {series: 'etcd_server_quota_backend_bytes{job="etcd"}', values: 100x90}
      - {series: 'etcd_disk_wal_fsync_duration_seconds_bucket{job="etcd", le="0.512"}', values: 0+90x90}
      - {series: 'etcd_disk_wal_fsync_duration_seconds_bucket{job="etcd", le="1.024"}', values: 0+100x90}
      - {series: 'etcd_disk_wal_fsync_duration_seconds_bucket{job="etcd", le="+Inf"}', values: 0+100x90}
      - {series: 'etcd_server_proposals_failed_total{job="etcd"}', values: 0+120x90}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="AirliftDown"}', value: 1}
          - {labels: '{alertname="AirliftStoreNotWritable"}', value: 1}
          - {labels: '{alertname="AirliftServiceNotReconciled"}', value: 1}
          - {labels: '{alertname="AirliftClusterDegraded"}', value: 1}
          - {labels: '{alertname="AirliftClusterHasNoLeader"}', value: 1}
          - {labels: '{alertname="AirliftSnapshotTooOld"}', value: 1}
          - {labels: '{alertname="AirliftCertificateExpiresSoon"}', value: 1}
          - {labels: '{alertname="AirliftBackupTargetDown"}', value: 1}
          - {labels: '{alertname="AirliftVpnDown"}', value: 1}
          - {labels: '{alertname="EtcdMemberDown"}', value: 1}
          - {labels: '{alertname="EtcdMemberHasNoLeader"}', value: 1}
          - {labels: '{alertname="EtcdLeaderChangesOften"}', value: 1}
          - {labels: '{alertname="EtcdDatabaseNearQuota"}', value: 1}
          - {labels: '{alertname="EtcdSlowDisk"}', value: 1}
          - {labels: '{alertname="EtcdProposalsFail"}', value: 1}

  - name: an alert names its cluster
    interval: 1m
    input_series:
      - {series: 'airlift_etcd_members{name="kv", id="1"}', values: 3x20}
      - {series: 'airlift_etcd_healthy_members{name="kv", id="1"}', values: 2x20}
    alert_rule_test:
      - alertname: AirliftClusterDegraded
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, name: kv, id: "1"}
            exp_annotations:
              summary: The cluster kv has only 2 healthy members.
              description: "`airlift status` names the hosts."
