//! The help text of every metric, those of the receiver included.

use metrics::{describe_counter, describe_gauge, describe_histogram};

const COUNTERS: &[(&str, &str)] = &[
    ("webhook_answers_total", "Answers to providers, by status."),
    ("webhook_received_total", "Received events that were new, or a duplicate."),
    ("webhook_verification_failures_total", "Requests that failed their check, by reason."),
    ("webhook_unreadable_versions_total", "Ordered events with no readable object or version."),
    ("webhook_handled_total", "Attempts at received events, by outcome."),
    ("webhook_delivery_attempts_total", "Calls to endpoints, by outcome."),
    ("webhook_deliveries_failed_total", "Deliveries that failed for good."),
    ("webhook_pruned_total", "Records that were pruned, by kind."),
];

const HISTOGRAMS: &[(&str, &str)] = &[
    ("webhook_acknowledge_seconds", "The time from a request to its success answer."),
    ("webhook_arrival_age_seconds", "An event's age on arrival, by the provider's time."),
    ("webhook_provider_retry_number", "The provider's count of its retries, where it sends one."),
    ("webhook_processing_lag_seconds", "The time from storing an event to its first attempt."),
    ("webhook_delivery_attempt_seconds", "The duration of calls to endpoints."),
];

const GAUGES: &[(&str, &str)] = &[
    ("webhook_provider_retry_horizon_seconds", "How long the provider goes on retrying."),
    ("webhook_provider_retries_refusals", "0 if the provider gives up on a 401, and otherwise 1."),
    ("webhook_provider_disables_after_seconds", "How long the provider bears with failures."),
    ("webhook_source_last_success_timestamp_seconds", "When the source last answered a success."),
    ("webhook_source_failing_since_timestamp_seconds", "The first failure since then, or 0."),
    ("webhook_source_failures_in_a_row", "The failed requests since the last success."),
    ("webhook_backlog", "Pending records, those that wait for a retry included."),
    ("webhook_backlog_oldest_seconds", "The longest wait of a pending record."),
    ("webhook_dead_events", "Received events that are dead."),
    ("webhook_failing_endpoints", "Enabled endpoints whose last attempt failed."),
    ("webhook_disabled_endpoints", "Endpoints that are disabled."),
    ("webhook_paused_sources", "Sources that are paused."),
    ("webhook_sources_without_worker", "Sources that have pending events and no running worker."),
    ("webhook_store_up", "1 if the store answered, and otherwise 0."),
    ("webhook_store_hazard", "1 while the store's set-up has this kind of hazard."),
];

/// Gives the installed recorder a help text for each metric. Building `Webhooks` does this too.
pub fn describe_metrics() {
    COUNTERS.iter().for_each(|&(name, help)| describe_counter!(name, help));
    HISTOGRAMS.iter().for_each(|&(name, help)| describe_histogram!(name, help));
    GAUGES.iter().for_each(|&(name, help)| describe_gauge!(name, help));
}
