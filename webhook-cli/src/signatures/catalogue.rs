use std::process::ExitCode;

use serde_json::{Value, json};
use webhook_kit::providers::{Topic, notes_on};
use webhook_kit::{Field, Provider, orders, providers};

use super::report::{Report, print_json, signed_parts, signed_summary, span};
use crate::{config, output};

const EXAMPLES: &str = "\
Examples:
  webhook providers
  webhook providers stripe
  webhook providers --json | jq -r '.[] | select(.retries_refusals | not) | .name'";

/// Each topic of the notes, with its label for people and its key in JSON.
const TOPICS: [(Topic, &str, &str); 8] = [
    (Topic::Secret, "secret", "secret"),
    (Topic::Identity, "same event", "identity"),
    (Topic::Handshake, "handshake", "handshake"),
    (Topic::Retries, "retried", "retries"),
    (Topic::Disabling, "disabled", "disabling"),
    (Topic::Inline, "needs inline", "inline"),
    (Topic::Caution, "note", "caution"),
    (Topic::Unconfirmed, "unconfirmed", "unconfirmed"),
];

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Print this provider's rules, and a configuration to paste
    name: Option<String>,
    /// Print every fact, as JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let all = providers::all();
    if let Some(name) = &args.name {
        if name.trim().eq_ignore_ascii_case("custom") {
            let problem =
                "custom has the rules that you give it; see \"Any other sender\" in the manual";
            return Err(config::Invalid::new("provider", problem).into());
        }
        let provider = config::provider(Some(name), None, "")?;
        if args.json {
            print_json(&facts(&provider))?;
        } else {
            rules(&provider).print()?;
            output::print(format!("\n{}", configuration(&provider)))?;
        }
    } else if args.json {
        print_json(&all.iter().map(facts).collect())?;
    } else {
        let titles = ["PROVIDER", "SIGNED", "WINDOW", "DEADLINE", "RETRIES", "EVENT ID"];
        let rows = [titles.map(String::from)].into_iter().chain(all.iter().map(cells));
        output::print(String::from_iter(rows.map(
            |[name, signed, window, deadline, retries, id]| {
                format!("{name:<22}{signed:<21}{window:<8}{deadline:<10}{retries:<9}{id}\n")
            },
        )))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn window(provider: &Provider) -> Option<String> {
    provider.coverage().time().then(|| span(provider.window().tolerance()))
}

fn cells(provider: &Provider) -> [String; 6] {
    let or_dash = |text: Option<String>| text.unwrap_or("-".into());
    [
        provider.name().to_owned(),
        signed_summary(provider),
        or_dash(window(provider)),
        span(provider.deadline()),
        or_dash(provider.retry_horizon().map(span)),
        or_dash(provider.event_id().map(ToString::to_string)),
    ]
}

fn rules(provider: &Provider) -> Report {
    let list = |items: &[&str]| (!items.is_empty()).then(|| items.join(", "));
    let names = |items: &[String]| list(&Vec::from_iter(items.iter().map(String::as_str)));
    let place = |field: Option<&Field>| [field.map_or("none".into(), Field::to_string)];
    let refusal = match provider.retries_refusals() {
        true => "the event is sent again",
        false => "the event may be lost",
    };
    let mut report = Report::default();
    report
        .add("provider", [provider.name()])
        .add("signed", [signed_summary(provider)])
        .add("headers", names(provider.secret_headers()))
        .add("window", window(provider))
        .add("methods", list(provider.methods()))
        .add("media types", list(provider.media_types()))
        .add("event id", place(provider.event_id()))
        .add("event type", place(provider.event_type()))
        .add("event time", provider.event_time())
        .add("batches", provider.is_batched().then_some("yes, split into their events"))
        .add("kept headers", names(provider.kept_headers()))
        .add("success", [provider.success().status()])
        .add("deadline", [span(provider.deadline())])
        .add("retries for", provider.retry_horizon().map(span))
        .add("after a 401", [refusal])
        .add("keys kept", [span(provider.retention())]);
    for (topic, label, _) in TOPICS {
        report.add(label, notes_on(provider.name(), topic).map(|text| text.replace("**", "")));
    }
    report
}

fn configuration(provider: &Provider) -> String {
    let (name, variable) = (provider.name(), provider.name().to_ascii_uppercase());
    let public_url =
        format!("public_url = \"https://hooks.example.com/in/{name}\"  # as registered there\n");
    let own = match name {
        "apple" => {
            "expect = { environment = \"production\", bundle_id = \"com.example.app\", app_apple_id = 1234567890 }\n"
        }
        "google_pubsub" => {
            "expect = { audience = \"https://hooks.example.com/in/google_pubsub\", service_account = \"push@PROJECT.iam.gserviceaccount.com\" }\n"
        }
        "meta" => "verify_token_env = \"META_VERIFY_TOKEN\"\n",
        "notion" => "# verification_token_to = \"notion-token\"  # while you subscribe\n",
        "paypal" => "expect = { environment = \"production\", webhook_id = \"YOUR_WEBHOOK_ID\" }\n",
        "plaid" => "expect = { environment = \"production\", client_id = \"YOUR_CLIENT_ID\" }\n",
        "sns" => "expect = { topics = [\"arn:aws:sns:eu-west-1:123456789012:orders\"] }\n",
        "supabase" => "mode = \"inline\"\n",
        "token" => "# token_header = \"X-Api-Key\"  # if it is not sent as a bearer token\n",
        "wise" => "require = { \"/subscription_id\" = [\"your subscription's id\"] }\n",
        _ if provider.signs_url() => &public_url,
        _ => "",
    };
    let secret = match provider.trust().needs_secret() {
        true => format!("secret_env = [\"{variable}_SECRET\"]\n"),
        false => String::new(),
    };
    format!(
        "[sources.{name}]\nprovider = \"{name}\"\n{secret}{own}\
         forward_to = \"http://127.0.0.1:3000/events\"\n"
    )
}

fn facts(provider: &Provider) -> Value {
    let places = |fields: &[Field]| Vec::from_iter(fields.iter().map(Field::to_string));
    let notes =
        TOPICS.map(|(topic, _, key)| (key, Vec::from_iter(notes_on(provider.name(), topic))));
    json!({
        "name": provider.name(),
        "signed": signed_parts(provider),
        "signature_headers": provider.secret_headers(),
        "event_id": provider.event_id().map(ToString::to_string),
        "event_type": provider.event_type().map(ToString::to_string),
        "event_time": provider.event_time().map(ToString::to_string),
        "deduplicates": provider.deduplicates(),
        "id_scope": places(provider.id_scope()),
        "object_scope": places(provider.object_scope()),
        "orders": Vec::from_iter(orders::of(provider).into_iter().map(|(name, _)| name)),
        "batched": provider.is_batched(),
        "methods": provider.methods(),
        "media_types": provider.media_types(),
        "max_body": provider.max_body(),
        "window": window(provider),
        "deadline": span(provider.deadline()),
        "success_status": provider.success().status(),
        "retry_horizon": provider.retry_horizon().map(span),
        "retries_refusals": provider.retries_refusals(),
        "disables_after": provider.disables_after().map(span),
        "retry_header": provider.retry_header(),
        "retention": span(provider.retention()),
        "kept_headers": provider.kept_headers(),
        "notes": Value::from_iter(notes),
        "configuration": configuration(provider),
    })
}
