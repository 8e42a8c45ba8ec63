use std::process::ExitCode;

use serde_json::{Value, json};
use webhook_kit::{Field, Provider, orders, providers};

use super::report::{print_json, signed_parts, signed_summary, span};
use crate::output;

const EXAMPLES: &str = "\
Examples:
  webhook providers
  webhook providers --json | jq '.[] | select(.name == \"stripe\")'";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Print every fact, as JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let all = providers::all();
    if args.json {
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

fn facts(provider: &Provider) -> Value {
    let places = |fields: &[Field]| Vec::from_iter(fields.iter().map(Field::to_string));
    json!({
        "name": provider.name(),
        "signed": signed_parts(provider),
        "signature_headers": provider.secret_headers(),
        "event_id": provider.event_id().map(ToString::to_string),
        "event_type": provider.event_type().map(ToString::to_string),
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
        "retry_header": provider.retry_header(),
        "retention": span(provider.retention()),
        "kept_headers": provider.kept_headers(),
    })
}
