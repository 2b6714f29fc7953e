rule_files: [../monitoring/alerts.yaml]
tests:
  - name: a healthy bot is quiet, and one unknown outcome is not
    interval: 1m
    input_series:
      - {series: 'countersign_build_info{job="bot",instance="a"}', values: 1x30}
      - {series: 'countersign_platform_up{job="bot",instance="a",platform="slack"}', values: 1x30}
      - {series: 'countersign_platform_up{job="bot",instance="b",platform="slack"}', values: 0x30}
      - {series: 'countersign_audit_events_total{job="bot",instance="a",event="unknown"}', values: 0x20 1x10}
      - {series: 'countersign_model_calls_total{job="bot",outcome="ok"}', values: 0+9x30}
      - {series: 'countersign_model_calls_total{job="bot",outcome="error"}', values: 0+1x30}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 20m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 22m
        exp_samples: [{labels: '{alertname="CountersignOutcomeUnknown"}', value: 1}]
  - name: every alert fires when everything is wrong
    interval: 1m
    input_series:
      - {series: 'countersign_store_up{job="bot"}', values: 0x30}
      - {series: 'countersign_platform_up{job="bot",platform="slack"}', values: 0x30}
      - {series: 'countersign_server_up{job="bot",server="shop"}', values: 0x30}
      - {series: 'countersign_audit_events_total{job="bot",event="unknown"}', values: 0+1x30}
      - {series: 'countersign_audit_events_total{job="bot",event="expired"}', values: 0+1x30}
      - {series: 'countersign_model_calls_total{job="bot",outcome="timeout"}', values: 0+1x30}
      - {series: 'countersign_platform_calls_total{job="bot",platform="slack",outcome="rate_limited"}', values: 0+1x30}
      - {series: 'countersign_workers_busy{job="bot"}', values: 8x30}
      - {series: 'countersign_workers{job="bot"}', values: 8x30}
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: "{}", value: 9}]
