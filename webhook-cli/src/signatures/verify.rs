use std::process::ExitCode;
use std::time::{Duration, SystemTime};

use anyhow::anyhow;
use serde_json::json;
use webhook_kit::verify::{ReplayWindow, Trust, VerifyError};
use webhook_kit::{Provider, Request, Verified, diagnose};

use super::headers::Headers;
use super::options::{Body, Moment, Sender, public_url};
use super::report::{Report, json_text, print_json, signed_summary, time_and_age};
use crate::config::{self, AtKey, Keys};

const EXAMPLES: &str = "\
Examples:
  webhook verify --provider stripe --secret-env STRIPE_SECRET --headers headers.txt --body body.json
  webhook verify --provider github --secret-env GITHUB_SECRET -H 'X-Hub-Signature-256: sha256=...' --body -
  webhook verify --provider sns --expect topics=arn:aws:sns:eu-west-1:123456789012:orders --body body.json

The exit status is 0 if the request passes, 1 if it is refused or its key cannot be fetched, and 2
for a usage or secret error.";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    sender: Sender,
    #[command(flatten)]
    headers: Headers,
    #[command(flatten)]
    body: Body,
    #[command(flatten)]
    keys: Keys,
    /// The public URL that was called, with its query, for providers that sign it
    #[arg(long)]
    url: Option<String>,
    /// The request's method
    #[arg(long, default_value = "POST")]
    method: String,
    #[command(flatten)]
    now: Moment,
    /// The replay window, such as 300s, of a provider that signs a time [default: the provider's]
    #[arg(long, value_name = "DURATION", value_parser = tolerance)]
    tolerance: Option<Duration>,
    /// Print {"result", "event_id", "hint"}
    #[arg(long)]
    json: bool,
}

fn tolerance(text: &str) -> Result<Duration, &'static str> {
    config::duration(text).ok_or("give a duration with its unit, such as 300s or 24h")
}

pub(super) async fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let (provider, mut secrets) = (args.sender.provider_with(&args.keys)?, args.sender.secrets()?);
    secrets.extend(args.keys.unused_secret(&provider));
    let resolver = args.keys.resolver(&provider, "--")?;
    let window = args.tolerance.map_or(provider.window(), ReplayWindow::new);
    let url = public_url(&provider, args.url.as_deref())?;
    let (headers, body) = (args.headers.read(&args.body)?, args.body.read()?);
    let (method, now) = (args.method.trim().to_ascii_uppercase(), args.now.get());

    let request = Request::new(&headers, &body).with_method(&method);
    let request = url.map_or(request, |url| request.with_public_url(url));
    let verifier = match provider.verifier(secrets.clone()) {
        Ok(verifier) => verifier.window(window),
        // A secret that cannot be decoded may still be right, if the sender uses it in another way.
        Err(unusable) => {
            let error = VerifyError::BadSignature;
            let hint = diagnose(&provider, &secrets, &request, now, &error);
            let hint = hint.ok_or(unusable).at("--secret-env")?;
            print_refusal(args, &error, Some(hint.to_string()))?;
            return Ok(ExitCode::FAILURE);
        }
    };
    // A request that names no key which may be fetched is refused by the check, for that reason.
    let key = match (resolver, verifier.key_fetch(&request, now)) {
        (Some(resolver), Ok(Some(fetch))) => Some(
            resolver
                .resolve(&fetch)
                .await
                .map_err(|cause| anyhow!("cannot get the key: {cause}"))?,
        ),
        _ => None,
    };
    let request = request.with_fetched_key(key.as_deref());
    match verifier.verify(&request, now) {
        Ok(verified) => {
            print_pass(args, &provider, &verified, now)?;
            Ok(ExitCode::SUCCESS)
        }
        Err(error) => {
            let hint = diagnose(&provider, &secrets, &request, now, &error);
            let hint = hint.map(|hint| hint.to_string()).or_else(|| {
                (error == VerifyError::BadSignature).then(|| last_resort(&provider, &request))
            });
            print_refusal(args, &error, hint)?;
            Ok(ExitCode::FAILURE)
        }
    }
}

/// What is left to say of a bad signature that no usual mistake explains.
fn last_resort(provider: &Provider, request: &Request<'_>) -> String {
    let len = request.body().len();
    let declared = request.header("content-length").and_then(|text| str::from_utf8(text).ok());
    let declared = declared.and_then(|text| text.parse::<usize>().ok()).unwrap_or(len);
    let is_body_signed = provider.coverage().body();
    if is_body_signed && len == 0 && request.method() != "GET" {
        return "the body is empty; give it with --body".into();
    }
    if is_body_signed && declared != len {
        return format!(
            "the body has {len} bytes, but Content-Length says {declared}, so it was changed after \
             it was sent; check the raw bytes, before any parser or editor"
        );
    }
    if provider.trust() != Trust::Secret {
        let id = if provider.name() == "paypal" { "it is for another webhook_id, " } else { "" };
        return format!(
            "none of the usual mistakes fits: {id}another key signed it, or it was changed"
        );
    }
    let url = match provider.signs_query() {
        true => ", --url is not the URL that was called, with its host, path and query",
        false => "",
    };
    format!(
        "none of the usual mistakes fits: another secret signed this request{url}, or its content \
         was changed"
    )
}

fn print_pass(
    args: &Args,
    provider: &Provider,
    verified: &Verified<'_>,
    now: SystemTime,
) -> std::io::Result<()> {
    let event_id = verified.event_id();
    if args.json {
        return print_json(
            &json!({ "result": "ok", "event_id": json_text(&event_id), "hint": null }),
        );
    }
    let unsigned_body = "this provider does not sign the whole body";
    Report::default()
        .add("result", ["ok"])
        .add("event id", event_id)
        .add("event type", verified.event_type())
        .add("signed at", verified.signed_at().map(|time| time_and_age(time, now)))
        .add("signed", [signed_summary(provider)])
        .add("note", (!verified.coverage().body()).then_some(unsigned_body))
        .add("note", verified.handshake().map(|_| "this is a handshake, not an event"))
        .print()
}

fn print_refusal(args: &Args, error: &VerifyError, hint: Option<String>) -> std::io::Result<()> {
    if args.json {
        let hint = hint.unwrap_or_else(|| error.to_string());
        return print_json(&json!({ "result": error.code(), "event_id": null, "hint": hint }));
    }
    Report::default().add("result", [error.code()]).add("reason", [error]).add("hint", hint).print()
}
