# A Prometheus rule file. The chart wraps it in a PrometheusRule.
groups:
  - name: reseat
    rules:
      - alert: ReseatHasNoLeader
        expr: absent(reseat_leader == 1 or reseat_dry_run == 1)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No reseat process is in charge, so no pod is moved.
          description: Check that its pods run and are scraped, and that their log shows no error about the Lease.
      - alert: ReseatBreakerOpen
        expr: max by (job) (reseat_breaker_open) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Three evicted pods in a row got no Ready replacement.
          description: Look for a quota, a webhook or a registry that stops new pods. The breaker closes when they recover, or on reseat resume.
      - alert: ReseatReplacementFailed
        expr: sum by (job, strategy, outcome) (increase(reseat_moves_total{outcome=~"Pending|NeverCreated|NeverReady"}[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A pod that {{ $labels.strategy }} evicted has no Ready replacement ({{ $labels.outcome }}).
          description: kubectl get events -A --field-selector reason=EvictComplete,type=Warning names the workload.
      - alert: ReseatReplacementCrashed
        expr: sum by (job, strategy) (increase(reseat_moves_total{outcome="Crashed"}[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A healthy pod that {{ $labels.strategy }} moved has crashed on its new node.
          description: reseat report names the workload. reseat sends that node no more pods for an hour.
      - alert: ReseatWidespreadNodeFault
        expr: max by (job) (reseat_held_pods{reason="WidespreadFault"}) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Many nodes have the same unhealthy condition, so reseat clears none of them.
          description: The cause is probably one that they share, or the program that reports it. reseat plan names the condition.
      - alert: ReseatPodGated
        expr: max by (job) (reseat_oldest_gate_seconds) > 30
        labels: {severity: critical}
        annotations:
          summary: A pod has had reseat's scheduling gate for over 30 s, and can't start.
          description: reseat's log says why it can't lift the gate. reseat cleanup lifts every gate at once, with your own rights.
      - alert: ReseatPinsFailing
        expr: max by (job) (reseat_pins_failing) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: reseat can't count on pins, so it holds the pods that need one.
          description: Its log and its status page say whether the webhook or the scheduler is the cause.
      - alert: ReseatMovesDoNotHelp
        expr: sum by (job, strategy) (increase(reseat_moves_total{outcome="DidNotHelp"}[1h])) > 5
        labels: {severity: warning}
        annotations:
          summary: The replacements of {{ $labels.strategy }} keep landing where they don't help.
          description: If kube-scheduler has a configuration of its own, pass it to reseat with --scheduler-config.
      - alert: ReseatEvictionsRefused
        expr: max by (job) (reseat_held_pods{reason="EvictionRefused"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The API server keeps refusing evictions, and not for a disruption budget.
          description: The Held Events and the log give its answer, which is usually a webhook's or a missing permission.
      - alert: ReseatWatchesBroken
        expr: reseat_watches_healthy == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: reseat at {{ $labels.instance }} can't watch the cluster, and evicts nothing.
          description: Its log says which watch fails, and why.
      - alert: ReseatPolicyRejected
        expr: max by (job) (reseat_policy_rejected) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The edited policy was refused. The last good one stays in force, but only until a restart.
          description: reseat validate FILE gives the line and the fix.
      - alert: ReseatPausedForADay
        expr: max by (job) (reseat_paused) == 1
        for: 24h
        labels: {severity: info}
        annotations:
          summary: reseat has been paused for a day.
          description: reseat resume lifts the pause.
      - alert: ReseatHasNoNamespace
        expr: max by (job) (reseat_opted_in_namespaces) == 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: No namespace has opted in, so no pod can move.
          description: kubectl annotate namespace NAME reseat.dev/enabled=true
