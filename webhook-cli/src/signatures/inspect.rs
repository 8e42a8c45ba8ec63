use std::path::PathBuf;
use std::process::ExitCode;
use std::time::SystemTime;

use serde_json::{Value, json};
use webhook_kit::receive::Text;
use webhook_kit::verify::Inspection;
use webhook_kit::{Provider, Request, providers};

use super::headers::Headers;
use super::options::{self, Body, Moment};
use super::pasted::Header;
use super::report::{Report, age, json_text, print_json, rfc3339, span, time_and_age};
use crate::config::Invalid;

const EXAMPLES: &str = "\
Examples:
  webhook inspect --headers headers.txt
  webhook inspect --headers headers.txt --body body.json --json

Nothing is verified. Signatures and credentials are never shown, so the output is safe to share.";

const UNKNOWN: &str = "unknown; Adyen, Braintree and Mailgun are known only by their --body";

/// How senders outside the catalogue usually end the names of headers that describe an event.
const TELLING_ENDINGS: [&str; 11] = [
    "idempotency-key",
    "-event-name",
    "-event-id",
    "-webhook-id",
    "-delivery-id",
    "-delivery",
    "-event",
    "-event-type",
    "-topic",
    "-timestamp",
    "-attempt",
];

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    headers: Headers,
    #[command(flatten)]
    body: Body,
    /// Read the request by this provider's rules [default: the likeliest]
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,
    /// A TOML file that describes the provider `custom`
    #[arg(long, value_name = "FILE", requires = "provider")]
    scheme: Option<PathBuf>,
    #[command(flatten)]
    now: Moment,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let (headers, body) = (args.headers.read(&args.body)?, args.body.read()?);
    if headers.is_empty() && body.is_empty() {
        return Err(
            Invalid::new("--headers", "there are no headers to inspect; give some, or -H").into()
        );
    }
    let request = Request::new(&headers, &body);
    let provider = match &args.provider {
        Some(name) => Some(options::provider(Some(name), args.scheme.as_deref())?),
        None => providers::identify(&request),
    };
    let found = provider.as_ref().map(|provider| provider.inspect(&request)).unwrap_or_default();
    let shown = shown_headers(provider.as_ref(), &headers);
    match args.json {
        true => print_json(&as_json(provider.as_ref(), &found, &shown, args.now.get()))?,
        false => as_text(provider.as_ref(), &found, args.now.get())
            .add("header", shown.iter().map(|(name, value)| format!("{name}: {value}")))
            .print()?,
    }
    Ok(ExitCode::SUCCESS)
}

/// The headers that the provider's events keep. Of an unknown sender, those with telling names.
fn shown_headers<'a>(provider: Option<&Provider>, headers: &'a [Header]) -> Vec<(&'a str, Text)> {
    let show = |(name, value): &'a Header| {
        let hints_at_a_secret =
            ["sign", "hmac", "token", "secret", "auth"].iter().any(|word| name.contains(word));
        let value = match provider {
            Some(provider) => provider.kept_headers().contains(name).then_some(value.as_str()),
            None if hints_at_a_secret => Some("(hidden)"),
            None => TELLING_ENDINGS.iter().any(|end| name.ends_with(end)).then_some(value.as_str()),
        };
        Some((name.as_str(), Text::from(value?)))
    };
    headers.iter().filter_map(show).collect()
}

fn as_json(
    provider: Option<&Provider>,
    found: &Inspection,
    shown: &[(&str, Text)],
    now: SystemTime,
) -> Value {
    let problems = found.problems.iter();
    let problems =
        problems.map(|problem| json!({ "result": problem.code(), "reason": problem.to_string() }));
    json!({
        "provider": provider.map(Provider::name),
        "event_id": json_text(&found.event_id),
        "delivery_id": json_text(&found.delivery_id),
        "event_type": json_text(&found.event_type),
        "signed_at": found.signed_at.and_then(rfc3339),
        "age_seconds": found.signed_at.map(|time| age(time, now)),
        "retry_number": json_text(&found.retry_number).and_then(|text| text.parse::<u64>().ok()),
        // Reversed, so that the first of a repeated header counts.
        "headers": Value::from_iter(shown.iter().rev().map(|(name, text)| (*name, text.as_str()))),
        "problems": Value::from_iter(problems),
    })
}

fn as_text(provider: Option<&Provider>, found: &Inspection, now: SystemTime) -> Report {
    let mut report = Report::default();
    report.add("provider", [provider.map_or(UNKNOWN, Provider::name)]);
    let Some(provider) = provider else { return report };

    let window = provider.window();
    let is_late = found.signed_at.is_some_and(|time| window.check(time, now).is_err());
    let late =
        format!("the signed time is outside the default window of {}", span(window.tolerance()));
    let id_place = provider.event_id().map(|place| format!("not found; it belongs in {place}"));
    report
        .add("event id", found.event_id.as_ref().map(ToString::to_string).or(id_place))
        .add("delivery id", &found.delivery_id)
        .add("event type", &found.event_type)
        .add("signed at", found.signed_at.map(|time| time_and_age(time, now)))
        .add("retry", &found.retry_number)
        .add("signature", found.problems.is_empty().then_some("well formed, not checked (hidden)"))
        .add("problem", &found.problems)
        .add("note", is_late.then_some(late));
    report
}
