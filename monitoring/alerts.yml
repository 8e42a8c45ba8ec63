# Prometheus alert rules. The metrics are described in docs/operating.md.
groups:
  - name: webhook-kit-receiving
    rules:
      # A success on any node ends the failure on all, since a node may get no further request.
      - record: source:webhook_failing:seconds
        expr: |
          time() - min by (source) (
            webhook_source_failing_since_timestamp_seconds
              > on (source) group_left ()
            max by (source) (webhook_source_last_success_timestamp_seconds)
          )

      - alert: WebhookSourceFailing
        expr: source:webhook_failing:seconds > 600
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.source }} has had only failures for {{ $value | humanizeDuration }}"
          action: For 401s check the secret and the clock, and for 503s the store or the inline handler.

      # One refusal pages nobody, since any stranger can cause it.
      - record: source:webhook_failing_repeatedly:seconds
        expr: |
          source:webhook_failing:seconds
            unless on (source) sum by (source) (webhook_source_failures_in_a_row) < 2

      # The horizon is 0 for a provider that never retries, so its first minute of failure counts.
      - alert: WebhookProviderRetriesAtRisk
        expr: |
          source:webhook_failing_repeatedly:seconds
            > on (source) min by (source) (
              webhook_provider_disables_after_seconds < webhook_provider_retry_horizon_seconds
                or webhook_provider_retry_horizon_seconds
            ) / 4
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.source }} has been failing for a quarter of the time until its provider gives up"
          action: Repair it before the provider gives up, then ask the provider to resend what failed.

      # The rule above already fires at once for a provider that retries nothing.
      - alert: WebhookRefusalsAreFinal
        expr: |
          source:webhook_failing_repeatedly:seconds
            and on (source) webhook_provider_retries_refusals == 0
            and on (source) webhook_provider_retry_horizon_seconds > 0
            and on (source) increase(webhook_answers_total{status=~"401|413"}[6h]) > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.source }} refuses requests that its provider will not send again"
          action: >-
            Each is a lost event, and the provider may disable the hook. Correct the secret, the clock or max_body, then
            check that the hook is enabled and fetch what was missed. `webhook providers NAME` has the provider's rules.

      - alert: WebhookSignaturesFailing
        expr: |
          sum by (source) (rate(webhook_verification_failures_total{reason!="missing_header"}[15m]))
            > sum by (source) (rate(webhook_answers_total[15m])) / 10
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "Over a tenth of the requests to {{ $labels.source }} fail their check"
          action: One node may have an old secret or a wrong clock. `webhook verify` names the mistake.

      - alert: WebhookEventsDead
        expr: max(webhook_dead_events) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} received events are dead"
          action: >-
            They are kept until someone sees to them. Read their errors in the dashboard's inbox. Then repair the
            handler and replay them, or dismiss those that need not be handled.

  - name: webhook-kit-queues
    rules:
      - alert: WebhookStoreDown
        expr: webhook_store_up == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot reach its store"
          action: Providers get 503 meanwhile. The server recovers by itself once the store is back.

      - alert: WebhookInboxBacklogOld
        expr: max(webhook_backlog_oldest_seconds{queue="inbox"}) > 3600
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "A received event has been pending for {{ $value | humanizeDuration }}"
          action: Its handler keeps failing, or no worker handles its source, which may be `_notices`.

      # The default schedule ends after 32 h 36 min.
      - alert: WebhookOutboxBacklogOld
        expr: max(webhook_backlog_oldest_seconds{queue="outbox"}) > 36 * 3600
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "A delivery has been pending for {{ $value | humanizeDuration }}"
          action: Check that a dispatcher runs, and that it has the sealing keys.

  - name: webhook-kit-sending
    rules:
      - alert: WebhookDeliveriesFailing
        expr: |
          sum(rate(webhook_delivery_attempts_total{outcome!="delivered"}[15m]))
            > 0.9 * sum(rate(webhook_delivery_attempts_total[15m]))
          and on () max(webhook_failing_endpoints) > 2
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Nearly every delivery attempt fails, at several endpoints
          action: Check outbound network access and DNS before endpoints are disabled for it.

      - alert: WebhookEndpointDisabled
        expr: max(webhook_disabled_endpoints) > max(webhook_disabled_endpoints offset 1h)
        labels:
          severity: info
        annotations:
          summary: An endpoint was disabled in the last hour
          action: Its deliveries are kept as skipped until it is enabled and replayed.
