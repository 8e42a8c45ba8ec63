use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Response, Url, redirect};
use webhook_kit::receive::Text;
use webhook_kit::{Provider, Request};

use super::headers::Headers;
use super::options::{http_url, public_url};
use super::pasted::Header;
use super::report::Report;
use super::sign::Options;
use crate::config::{AtKey, Invalid};

const EXAMPLES: &str = "\
Examples:
  webhook send http://127.0.0.1:8080/in/stripe --provider stripe --secret-env STRIPE_SECRET --body event.json
  webhook send http://127.0.0.1:8080/in/code --provider github --secret-env GITHUB_SECRET \\
      -H 'X-GitHub-Event: push' --body push.json

It follows no redirect. The exit status is 0 for a 2xx answer, 1 for any other or none within 30 s,
and 2 for a usage or secret error.";

const TIMEOUT: Duration = Duration::from_secs(30);
const FORM: &str = "application/x-www-form-urlencoded";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Where to post. It is also the URL that is signed, unless --url names another
    #[arg(value_name = "URL")]
    target: String,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    headers: Headers,
}

pub(super) async fn run(Args { target, options, headers }: &Args) -> anyhow::Result<ExitCode> {
    let provider = options.sender.provider()?;
    let mut url = http_url("URL", target)?;
    let public =
        public_url(&provider, Some(options.url.as_deref().unwrap_or(target)))?.unwrap_or(target);
    let (public, public_query) = split_query(public);
    if provider.signs_query() && url.query().is_none() {
        url.set_query(public_query);
    }
    // The client escapes some characters of a query, so sign the query that it will send.
    let public = url.query().map_or(public.to_owned(), |query| format!("{public}?{query}"));
    let mut typed = headers.read(&options.body)?;
    let typed_id = provider.inspect(&Request::new(&typed, b"")).event_id;
    typed.retain(|(name, _)| !describes_a_signature(&provider, name));
    let (signed, body) = options.sign(&provider, Some(&public), typed_id)?;
    if let Some(changed) = &signed.url {
        url.set_query(split_query(changed).1);
    }

    let body = signed.body.unwrap_or(body);
    let headers = header_map(signed.headers, typed, content_type(&provider, &body))?;
    let answer = post(url, headers, body).await.map_err(reqwest::Error::without_url);
    report(answer.context("no answer")?).await
}

/// A captured signature, under any of its names, could be checked in place of the new one. And
/// Twilio's settings could name another hash.
fn describes_a_signature(provider: &Provider, name: &str) -> bool {
    provider.secret_headers().iter().any(|secret| secret == name)
        || name == "x-twilio-webhooks-signature-settings"
}

fn split_query(url: &str) -> (&str, Option<&str>) {
    let url = url.split('#').next().unwrap_or(url);
    url.split_once('?').map_or((url, None), |(before, query)| (before, Some(query)))
}

fn content_type(provider: &Provider, body: &[u8]) -> &'static str {
    let is_json = matches!(body.trim_ascii_start().first(), Some(b'{' | b'['));
    if provider.media_types().contains(&FORM) && !is_json { FORM } else { "application/json" }
}

/// The signature's headers override those that were typed, so captured ones can be sent afresh.
fn header_map(
    signed: Vec<Header>,
    typed: Vec<Header>,
    content_type: &'static str,
) -> Result<HeaderMap, Invalid> {
    let mut map = HeaderMap::new();
    let is_the_clients =
        |name: &str| ["host", "content-length", "transfer-encoding"].contains(&name);
    for (name, value) in signed.into_iter().chain(typed).filter(|(name, _)| !is_the_clients(name)) {
        let value =
            HeaderValue::try_from(value).map_err(|_| "has a control character").at(&name)?;
        map.try_entry(HeaderName::try_from(&name).at(&name)?)
            .at("--headers")?
            .or_try_insert(value)
            .at("--headers")?;
    }
    map.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static(content_type));
    Ok(map)
}

async fn post(url: Url, headers: HeaderMap, body: Vec<u8>) -> reqwest::Result<Response> {
    let client = Client::builder().redirect(redirect::Policy::none()).no_proxy().timeout(TIMEOUT);
    client.build()?.post(url).headers(headers).body(body).send().await
}

async fn report(mut answer: Response) -> anyhow::Result<ExitCode> {
    let status = answer.status();
    let request_id = answer.headers().get("x-request-id").map(|id| Text::from(id.as_bytes()));
    // Only the start is shown, so an endless body cannot hold the command.
    let start = answer.chunk().await.ok().flatten().map(|chunk| Text::from(chunk.trim_ascii()));
    Report::default()
        .add("status", [status])
        .add("request id", request_id)
        .add("body", start)
        .add(
            "note",
            status.is_redirection().then_some("a redirect is a failure, and is not followed"),
        )
        .print()?;
    Ok(if status.is_success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
