groups:
  - name: countersign
    rules:
      - alert: CountersignAbsent
        expr: absent(countersign_build_info)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica is being scraped.
      - alert: CountersignStoreDown
        expr: countersign_store_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach the store, so it takes no messages or clicks."
      - alert: CountersignPlatformDown
        expr: max by (job, platform) (countersign_platform_up) == 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: No replica is connected to {{ $labels.platform }}.
      - alert: CountersignOutcomeUnknown
        expr: sum by (job) (increase(countersign_audit_events_total{event="unknown"}[30m])) > 0
        labels: {severity: critical}
        annotations:
          summary: A consequential call may or may not have run. Find it with `countersign audit`, and check.
      - alert: CountersignServerDown
        expr: countersign_server_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot use the tool server {{ $labels.server }}. `countersign doctor` says why."
      - alert: CountersignModelFailing
        expr: >
          sum by (job) (rate(countersign_model_calls_total{outcome=~"error|timeout"}[15m]))
          / sum by (job) (rate(countersign_model_calls_total[15m])) > 0.2
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of model requests fail."
      - alert: CountersignDeliveryFailing
        expr: >
          sum by (job, platform) (rate(countersign_platform_calls_total{outcome!~"ok|canceled"}[15m]))
          / sum by (job, platform) (rate(countersign_platform_calls_total[15m])) > 0.2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of calls to {{ $labels.platform }} fail or are rate limited."
      - alert: CountersignWorkersFull
        expr: countersign_workers_busy / countersign_workers > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has almost no free workers. Raise `workers`, or add a replica."
      - alert: CountersignApprovalsExpiring
        expr: sum by (job) (increase(countersign_audit_events_total{event="expired"}[1h])) > 0
        labels: {severity: info}
        annotations:
          summary: A request expired with nobody deciding it.
