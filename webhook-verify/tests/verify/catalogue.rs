use std::time::Duration;

use webhook_core::Provider;
use webhook_verify::providers;

use crate::support::{Vector, keyed_providers};

#[test]
fn keys_outlast_retries_and_no_window_is_under_a_minute() {
    for provider in providers::all() {
        assert!(
            provider.retention() > provider.retry_horizon().unwrap_or_default(),
            "{provider:?}"
        );
        assert!(provider.window().tolerance() >= Duration::from_secs(60), "{provider:?}");
    }
}

#[test]
fn every_provider_has_vectors_or_shares_the_rule_of_one_that_does() {
    let vectors = Vector::all();
    let all = keyed_providers();
    let without =
        all.iter().map(Provider::name).filter(|name| vectors.iter().all(|v| v.provider != *name));
    assert_eq!(
        Vec::from_iter(without),
        [
            "adyen_platform",
            "anthropic",
            "basic",
            "clerk",
            "discord_interactions",
            "gitlab_signed",
            "openai",
            "replicate",
            "resend",
            "supabase",
            "token"
        ]
    );
}

#[test]
fn a_name_is_found_as_people_type_it() {
    assert_eq!(providers::by_name(" GitHub ").unwrap().name(), "github");
    assert!(providers::by_name("strpe").is_none());
}

#[test]
fn a_refusal_is_final_for_those_that_retry_nothing_and_these() {
    let all = providers::all();
    let giving_up = all.iter().filter(|it| it.retry_horizon().is_some() && !it.retries_refusals());
    assert_eq!(
        Vec::from_iter(giving_up.map(Provider::name)),
        ["hubspot", "pagerduty", "plaid", "sentry", "sns", "supabase", "twilio", "zendesk", "zoom"]
    );
    assert!(!providers::catalogue::gitlab().retries_refusals());
}
