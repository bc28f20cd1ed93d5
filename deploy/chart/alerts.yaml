# Prometheus alert rules, for hosts that are scraped as the job "tholepin".
groups:
  - name: tholepin
    rules:
      - alert: TholepinDown
        expr: absent(up{job="tholepin"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Tholepin host answers.
      - alert: TholepinNoLeader
        expr: max by (name) (leader_election_master_status{job="tholepin"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No host holds the Lease {{ $labels.name }}, so its plugins reconcile nothing.
      - alert: TholepinPluginHasNoHost
        expr: max by (plugin, shard) (tholepin_plugin_unhosted{job="tholepin"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No host runs {{ $labels.plugin }}. Its shard "{{ $labels.shard }}" is down, or its label is mistyped.
      # A standby knows only each plugin's last good version, so these two ask the leader.
      - alert: TholepinPluginNotReady
        expr: |
          max by (plugin) (
            (tholepin_plugin_ready{job="tholepin"} == 0 unless tholepin_plugin_held == 1 unless tholepin_plugin_canary == 1)
            and on (job, instance) leader_election_master_status == 1
          )
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The plugin {{ $labels.plugin }} does not run as it is specified. See `kubectl get plugins`.
      - alert: TholepinRolloutHeld
        expr: |
          max by (plugin) (
            tholepin_plugin_held{job="tholepin"} == 1
            and on (job, instance) leader_election_master_status == 1
          )
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A new version of {{ $labels.plugin }} is held. Approve it or take it back.
      - alert: TholepinObjectsFailing
        expr: max by (plugin) (tholepin_failing_objects{job="tholepin"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Objects of {{ $labels.plugin }} keep failing. See `tholepin status`.
      - alert: TholepinPluginTrapping
        expr: sum by (plugin) (increase(tholepin_traps_total{job="tholepin"}[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The plugin {{ $labels.plugin }} keeps crashing or running into its limits.
      - alert: TholepinQueueSlow
        expr: |
          histogram_quantile(0.9,
            sum by (controller, le) (rate(workqueue_queue_duration_seconds_bucket{job="tholepin"}[5m]))
          ) > 30
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Objects of {{ $labels.controller }} wait long for a worker. Raise limits.workers, or shard.
