# promtool test rules deploy/alerts.test.yaml
rule_files: [chart/alerts.yaml]
tests:
  - name: a healthy leader and a standby raise nothing
    interval: 1m
    input_series:
      - {series: 'up{job="tholepin",instance="a"}', values: 1x40}
      - {series: 'leader_election_master_status{job="tholepin",instance="a",name="tholepin"}', values: 1x40}
      - {series: 'leader_election_master_status{job="tholepin",instance="b",name="tholepin"}', values: 0x40}
      - {series: 'tholepin_plugin_ready{job="tholepin",instance="a",plugin="p"}', values: 1x40}
      - {series: 'tholepin_plugin_ready{job="tholepin",instance="b",plugin="p"}', values: 0x40}
      - {series: 'tholepin_plugin_ready{job="tholepin",instance="a",plugin="canary"}', values: 0x40}
      - {series: 'tholepin_plugin_canary{job="tholepin",instance="a",plugin="canary"}', values: 1x40}
      - {series: 'tholepin_failing_objects{job="tholepin",instance="a",plugin="p"}', values: 1x5 0x35}
      - {series: 'tholepin_traps_total{job="tholepin",instance="a",plugin="p"}', values: 0x20 1x20}
    promql_expr_test:
      - {expr: 'count(count_over_time(ALERTS{alertstate="firing"}[40m]))', eval_time: 40m, exp_samples: []}
  - name: each fault raises its own alert
    interval: 1m
    input_series:
      - {series: 'up{job="tholepin",instance="a"}', values: 0x40}
      - {series: 'leader_election_master_status{job="tholepin",instance="a",name="tholepin"}', values: 1x40}
      - {series: 'leader_election_master_status{job="tholepin",instance="b",name="tholepin-b"}', values: 0x40}
      - {series: 'tholepin_plugin_ready{job="tholepin",instance="a",plugin="broken"}', values: 0x40}
      - {series: 'tholepin_plugin_ready{job="tholepin",instance="a",plugin="held"}', values: 0x40}
      - {series: 'tholepin_plugin_held{job="tholepin",instance="a",plugin="held"}', values: 1x40}
      - {series: 'tholepin_plugin_unhosted{job="tholepin",instance="a",plugin="lost",shard="bleu"}', values: 1x40}
      - {series: 'tholepin_failing_objects{job="tholepin",instance="a",plugin="failing"}', values: 2x40}
      - {series: 'tholepin_traps_total{job="tholepin",instance="a",plugin="trapping"}', values: 0+1x40}
      - {series: 'workqueue_queue_duration_seconds_bucket{job="tholepin",controller="p/K",le="10.0"}', values: 0x40}
      - {series: 'workqueue_queue_duration_seconds_bucket{job="tholepin",controller="p/K",le="60.0"}', values: 0+9x40}
      - {series: 'workqueue_queue_duration_seconds_bucket{job="tholepin",controller="p/K",le="+Inf"}', values: 0+9x40}
    promql_expr_test:
      - expr: count by (alertname, plugin, name) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="TholepinDown"}', value: 1}
          - {labels: '{alertname="TholepinNoLeader",name="tholepin-b"}', value: 1}
          - {labels: '{alertname="TholepinPluginHasNoHost",plugin="lost"}', value: 1}
          - {labels: '{alertname="TholepinPluginNotReady",plugin="broken"}', value: 1}
          - {labels: '{alertname="TholepinRolloutHeld",plugin="held"}', value: 1}
          - {labels: '{alertname="TholepinObjectsFailing",plugin="failing"}', value: 1}
          - {labels: '{alertname="TholepinPluginTrapping",plugin="trapping"}', value: 1}
          - {labels: '{alertname="TholepinQueueSlow"}', value: 1}
