# promtool test rules monitoring/alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: retries are at risk after a quarter of the horizon, until any node succeeds
    interval: 1m
    input_series:
      - series: webhook_provider_retry_horizon_seconds{source="shop",instance="a"}
        values: 14400x120
      - series: webhook_source_failing_since_timestamp_seconds{source="shop",instance="a"}
        values: 0x4 300x115
      - series: webhook_source_last_success_timestamp_seconds{source="shop",instance="a"}
        values: 60x120
      - series: webhook_source_failing_since_timestamp_seconds{source="shop",instance="b"}
        values: 0x120
      - series: webhook_source_last_success_timestamp_seconds{source="shop",instance="b"}
        values: 0x89 5400x30
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples:
          - { labels: '{alertname="WebhookSourceFailing"}', value: 1 }
      - expr: count by (source) (ALERTS{alertname="WebhookProviderRetriesAtRisk",alertstate="firing"})
        eval_time: 70m
        exp_samples:
          - { labels: '{source="shop"}', value: 1 }
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 95m
        exp_samples: []

  - name: a provider that never retries is at risk at once, and a quiet source never is
    interval: 1m
    input_series:
      - series: webhook_provider_retry_horizon_seconds{source="github"}
        values: 0x10
      - series: webhook_source_failing_since_timestamp_seconds{source="github"}
        values: 0 60x9
      - series: webhook_source_last_success_timestamp_seconds{source="github"}
        values: 0x10
      - series: webhook_provider_retry_horizon_seconds{source="quiet"}
        values: 0x10
      - series: webhook_source_failing_since_timestamp_seconds{source="quiet"}
        values: 0x10
      - series: webhook_source_last_success_timestamp_seconds{source="quiet"}
        values: 0x10
    promql_expr_test:
      - expr: count by (source) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - { labels: '{source="github"}', value: 1 }

  - name: a final refusal pages at once, unless it is alone or the failures are 503s
    interval: 1m
    input_series:
      - { series: 'webhook_provider_retry_horizon_seconds{source="pager"}', values: 172800x10 }
      - { series: 'webhook_provider_retries_refusals{source="pager"}', values: 0x10 }
      - { series: 'webhook_source_failing_since_timestamp_seconds{source="pager"}', values: 0 60x9 }
      - { series: 'webhook_source_last_success_timestamp_seconds{source="pager"}', values: 0x10 }
      - { series: 'webhook_source_failures_in_a_row{source="pager"}', values: 0 2x9 }
      - { series: 'webhook_answers_total{source="pager",status="401"}', values: 0 2x9 }
      - { series: 'webhook_provider_retry_horizon_seconds{source="lone"}', values: 0x10 }
      - { series: 'webhook_provider_retries_refusals{source="lone"}', values: 0x10 }
      - { series: 'webhook_source_failing_since_timestamp_seconds{source="lone"}', values: 0 60x9 }
      - { series: 'webhook_source_last_success_timestamp_seconds{source="lone"}', values: 0x10 }
      - { series: 'webhook_source_failures_in_a_row{source="lone"}', values: 0 1x9 }
      - { series: 'webhook_answers_total{source="lone",status="401"}', values: 0 1x9 }
      - { series: 'webhook_provider_retry_horizon_seconds{source="outage"}', values: 172800x10 }
      - { series: 'webhook_provider_retries_refusals{source="outage"}', values: 0x10 }
      - { series: 'webhook_source_failing_since_timestamp_seconds{source="outage"}', values: 0 60x9 }
      - { series: 'webhook_source_last_success_timestamp_seconds{source="outage"}', values: 0x10 }
      - { series: 'webhook_source_failures_in_a_row{source="outage"}', values: 0 2x9 }
      - { series: 'webhook_answers_total{source="outage",status="503"}', values: 0 2x9 }
      - { series: 'webhook_provider_retry_horizon_seconds{source="patient"}', values: 172800x10 }
      - { series: 'webhook_provider_retries_refusals{source="patient"}', values: 1x10 }
      - { series: 'webhook_source_failing_since_timestamp_seconds{source="patient"}', values: 0 60x9 }
      - { series: 'webhook_source_last_success_timestamp_seconds{source="patient"}', values: 0x10 }
      - { series: 'webhook_source_failures_in_a_row{source="patient"}', values: 0 2x9 }
      - { series: 'webhook_answers_total{source="patient",status="401"}', values: 0 2x9 }
    promql_expr_test:
      - expr: count by (alertname, source) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples:
          - { labels: '{alertname="WebhookRefusalsAreFinal",source="pager"}', value: 1 }

  - name: a provider that unsubscribes before its retries end is at risk by that time
    interval: 1m
    input_series:
      - { series: 'webhook_provider_retry_horizon_seconds{source="meta"}', values: 129600x30 }
      - { series: 'webhook_provider_disables_after_seconds{source="meta"}', values: 3600x30 }
      - { series: 'webhook_source_failing_since_timestamp_seconds{source="meta"}', values: 0 60x29 }
      - { series: 'webhook_source_last_success_timestamp_seconds{source="meta"}', values: 0x30 }
    promql_expr_test:
      - expr: count(ALERTS{severity="critical",alertstate="firing"})
        eval_time: 15m
        exp_samples: []
      - expr: count by (source) (ALERTS{severity="critical",alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{source="meta"}', value: 1 }

  - name: each of the other rules can fire
    interval: 1m
    input_series:
      - { series: 'webhook_verification_failures_total{source="s",reason="too_old"}', values: 0+5x90 }
      - { series: 'webhook_answers_total{source="s",status="401"}', values: 0+5x90 }
      - { series: 'webhook_answers_total{source="s",status="200"}', values: 0+5x90 }
      - { series: webhook_dead_events, values: 1x90 }
      - { series: webhook_store_up, values: 0x90 }
      - { series: 'webhook_backlog_oldest_seconds{queue="inbox"}', values: 4000x90 }
      - { series: 'webhook_backlog_oldest_seconds{queue="outbox"}', values: 200000x90 }
      - { series: 'webhook_delivery_attempts_total{outcome="no_answer"}', values: 0+5x90 }
      - { series: webhook_failing_endpoints, values: 3x90 }
      - { series: webhook_disabled_endpoints, values: 0x60 1x29 }
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 80m
        exp_samples:
          - { labels: "{}", value: 7 }
