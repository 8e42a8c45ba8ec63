use std::time::Duration;

use webhook_core::{Field, Provider};
use webhook_verify::providers;

use crate::support::Vector;

fn span(duration: Duration) -> String {
    let units = [(86_400, "d"), (3_600, "h"), (60, "min"), (1, "s")];
    let seconds = duration.as_secs();
    let (size, unit) = units.into_iter().find(|(size, _)| seconds.is_multiple_of(*size)).unwrap();
    format!("{} {unit}", seconds / size)
}

fn or_none(text: Option<String>) -> String {
    text.filter(|text| !text.is_empty()).unwrap_or("none".into())
}

fn rules_row(provider: &Provider) -> String {
    let covers = provider.coverage();
    let parts = [
        ("body", covers.body()),
        ("id", covers.id()),
        ("time", covers.time()),
        ("URL", provider.signs_url()),
    ];
    let signed = Vec::from_iter(parts.iter().filter(|part| part.1).map(|part| part.0)).join(", ");
    let place = |field: Option<&Field>| or_none(field.map(|field| format!("`{field}`")));
    let (id, kind) = (place(provider.event_id()), place(provider.event_type()));
    let batch = if provider.is_batched() { "yes" } else { "no" };
    format!("| `{}` | {} | {id} | {kind} | {batch} |", provider.name(), or_none(Some(signed)))
}

fn limits_row(provider: &Provider) -> String {
    let media = provider.media_types().iter().map(|name| name.rsplit(['/', '-']).next().unwrap());
    let mut media = Vec::from_iter(media.map(|name| name.replace("urlencoded", "form")));
    media.dedup();
    let cells = [
        provider.methods().join(", "),
        if media.is_empty() { "any".into() } else { media.join(", ") },
        format!("{} MiB", provider.max_body() >> 20),
        or_none(provider.coverage().time().then(|| span(provider.window().tolerance()))),
        span(provider.deadline()),
        provider.success().status().to_string(),
        or_none(provider.retry_horizon().map(span)),
        span(provider.retention()),
    ];
    format!("| `{}` | {} |", provider.name(), cells.join(" | "))
}

fn scope_row(provider: &Provider) -> String {
    let places = Vec::from_iter(provider.object_scope().iter().map(|field| format!("`{field}`")));
    if places.is_empty() {
        return String::new();
    }
    format!("| `{}` | {} |", provider.name(), places.join(", "))
}

#[test]
fn the_tables_in_the_manual_are_those_of_the_code() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/providers.md");
    let manual = std::fs::read_to_string(path).unwrap().replace("\r\n", "\n");
    let tables = [rules_row, limits_row, scope_row].map(|row| {
        Vec::from_iter(providers::all().iter().map(row).filter(|row| !row.is_empty())).join("\n")
    });
    let is_current = tables.iter().all(|rows| manual.contains(&format!("--- |\n{rows}\n\n")));
    assert!(is_current, "docs/providers.md must have these rows:\n\n{}\n", tables.join("\n\n"));
}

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
    let all = providers::all();
    let without =
        all.iter().map(Provider::name).filter(|name| vectors.iter().all(|v| v.provider != *name));
    assert_eq!(
        Vec::from_iter(without),
        ["adyen_platform", "discord_interactions", "gitlab_signed"]
    );
}

#[test]
fn a_name_is_found_as_people_type_it() {
    assert_eq!(providers::by_name(" GitHub ").unwrap().name(), "github");
    assert!(providers::by_name("paypal").is_none());
}
