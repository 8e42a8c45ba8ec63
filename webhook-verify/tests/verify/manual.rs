//! The manual's tables of providers are made here, from the catalogue.
//!
//! `UPDATE_MANUAL=1 cargo test -p webhook-verify manual` writes them.

use std::time::Duration;

use webhook_core::{Field, Provider};
use webhook_verify::providers::{self, Topic, notes, notes_on};

use crate::support::source;

/// These are second products, senders' names for a general scheme, or no sender in particular.
const UNCOUNTED: [&str; 11] = [
    "adyen_platform",
    "discord_interactions",
    "gitlab_signed",
    "anthropic",
    "clerk",
    "openai",
    "replicate",
    "resend",
    "supabase",
    "basic",
    "token",
];

fn span(duration: Duration) -> String {
    let units = [(86_400, "d"), (3_600, "h"), (60, "min"), (1, "s")];
    let seconds = duration.as_secs();
    let (size, unit) = units.into_iter().find(|(size, _)| seconds.is_multiple_of(*size)).unwrap();
    format!("{} {unit}", seconds / size)
}

fn list(items: impl IntoIterator<Item = impl ToString>, if_empty: &str) -> String {
    let items = Vec::from_iter(items.into_iter().map(|item| item.to_string()));
    if items.is_empty() { if_empty.into() } else { items.join(", ") }
}

fn places<'a>(fields: impl IntoIterator<Item = &'a Field>) -> String {
    list(fields.into_iter().map(|field| format!("`{field}`")), "none")
}

fn yes_or_no(is_so: bool) -> String {
    if is_so { "yes" } else { "no" }.into()
}

fn table(titles: &str, rows: impl Iterator<Item = Vec<String>>) -> String {
    let rule = vec!["---"; titles.split('|').count() + 1].join(" | ");
    let rows = String::from_iter(rows.map(|cells| format!("| {} |\n", cells.join(" | "))));
    format!("| Provider | {titles} |\n| {rule} |\n{rows}")
}

/// A row for each provider that has any cells.
fn by_provider(titles: &str, cells: fn(&Provider) -> Vec<String>) -> String {
    let row =
        |provider: Provider| [vec![format!("`{}`", provider.name())], cells(&provider)].concat();
    table(titles, providers::all().into_iter().map(row).filter(|row| row.len() > 1))
}

fn by_note(title: &str, topic: Topic) -> String {
    let rows = notes().filter(|note| note.topic() == topic).map(|note| {
        vec![list(note.providers().map(|name| format!("`{name}`")), ""), note.text().into()]
    });
    table(title, rows)
}

fn rules(provider: &Provider) -> Vec<String> {
    let covers = provider.coverage();
    let parts = [
        ("body", covers.body()),
        ("id", covers.id()),
        ("time", covers.time()),
        ("URL", provider.signs_url()),
        ("query", provider.signs_query() && !provider.signs_url()),
    ];
    vec![
        list(parts.iter().filter(|part| part.1).map(|part| part.0), "nothing"),
        places(provider.event_id()),
        places(provider.event_type()),
        places(provider.event_time()),
        yes_or_no(provider.is_batched()),
    ]
}

fn limits(provider: &Provider) -> Vec<String> {
    let short = |name: &&'static str| match name.rsplit(['/', '+']).next().unwrap() {
        "x-www-form-urlencoded" => "form",
        "form-data" => "multipart",
        other => other,
    };
    let mut media = Vec::from_iter(provider.media_types().iter().map(short));
    media.dedup();
    let keeps_keys = source(provider.name()).keeps_keys();
    vec![
        provider.methods().join(", "),
        list(media, "any"),
        format!("{} MiB", provider.max_body() >> 20),
        list(provider.coverage().time().then(|| span(provider.window().tolerance())), "none"),
        span(provider.deadline()),
        provider.success().status().to_string(),
        span(provider.retention()) + if keeps_keys { " †" } else { "" },
    ]
}

fn refusals(provider: &Provider) -> Vec<String> {
    vec![
        list(provider.retry_horizon().map(span), "none"),
        list(notes_on(provider.name(), Topic::Retries), ""),
        yes_or_no(!provider.retries_refusals()),
        list(notes_on(provider.name(), Topic::Disabling), "Not known to"),
    ]
}

fn scope(provider: &Provider) -> Vec<String> {
    Vec::from_iter((!provider.object_scope().is_empty()).then(|| places(provider.object_scope())))
}

fn read(path: &str) -> (String, String) {
    let path = format!("{}/../{path}", env!("CARGO_MANIFEST_DIR"));
    (std::fs::read_to_string(&path).unwrap().replace("\r\n", "\n"), path)
}

#[test]
fn the_tables_are_those_of_the_catalogue() {
    let tables = [
        ("rules", by_provider("Signed | Event id | Type | Time | Batches", rules)),
        ("identity", by_note("Requests are one event if they share", Topic::Identity)),
        (
            "limits",
            by_provider(
                "Methods | Media types | Body | Window | Deadline | Success | Keys kept",
                limits,
            ),
        ),
        (
            "refusals",
            by_provider(
                "Retries for | What it retries | A 401 is final | Disables a hook",
                refusals,
            ),
        ),
        ("inline", by_note("Needs inline mode for", Topic::Inline)),
        ("secrets", by_note("Secret", Topic::Secret)),
        ("handshakes", by_note("Handshake", Topic::Handshake)),
        ("scopes", by_provider("Scope", scope)),
        ("cautions", by_note("Note", Topic::Caution)),
        ("unconfirmed", by_note("Unconfirmed", Topic::Unconfirmed)),
    ];
    let (written, path) = read("docs/providers.md");
    let current = tables.iter().fold(written.clone(), |page, (name, table)| {
        let mark = format!("<!-- generated: {name} -->\n");
        let (before, rest) = page.split_once(&mark).expect(&mark);
        let (_, after) = rest.split_once("<!-- end -->").expect(&mark);
        format!("{before}{mark}\n{table}\n<!-- end -->{after}")
    });
    if std::env::var_os("UPDATE_MANUAL").is_some() {
        return std::fs::write(path, current).unwrap();
    }
    assert!(
        current == written,
        "docs/providers.md is out of date; run this test with UPDATE_MANUAL=1"
    );
}

#[test]
fn the_count_of_providers_is_true() {
    let count =
        providers::all().iter().filter(|provider| !UNCOUNTED.contains(&provider.name())).count();
    for page in ["README.md", "docs/providers.md"] {
        assert!(read(page).0.contains(&format!(" {count} providers")), "{page}: {count}");
    }
}

#[test]
fn every_note_names_a_provider_and_every_provider_says_what_it_retries() {
    let all = providers::all();
    for name in notes().flat_map(|note| note.providers()) {
        assert!(all.iter().any(|provider| provider.name() == name), "{name}");
    }
    for provider in all {
        assert_eq!(notes_on(provider.name(), Topic::Retries).count(), 1, "{provider:?}");
    }
}
