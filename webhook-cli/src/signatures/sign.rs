use std::io::{self, Write};
use std::process::ExitCode;

use webhook_kit::receive::Text;
use webhook_kit::verify::Signed;
use webhook_kit::{Message, Provider};

use super::options::{Body, Moment, Sender, public_url};
use crate::config::{AtKey, Invalid};
use crate::output;

const EXAMPLES: &str = "\
Examples:
  webhook sign --provider stripe --secret-env STRIPE_SECRET --body event.json > headers.txt
  curl -H @headers.txt --json @event.json http://127.0.0.1:8080/in/stripe

It prints one `Name: value` line for each header. Where signing changes the body, a blank line and
the signed body follow.";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    options: Options,
}

/// The options that `send` has too.
#[derive(Debug, clap::Args)]
pub(super) struct Options {
    #[command(flatten)]
    pub(super) sender: Sender,
    #[command(flatten)]
    pub(super) body: Body,
    /// The public URL, for providers that sign it
    #[arg(long)]
    pub(super) url: Option<String>,
    /// The event's id, for providers that send it in a header [default: a new one]
    #[arg(long)]
    id: Option<String>,
    #[command(flatten)]
    now: Moment,
}

impl Options {
    /// Reads the body and signs it. The body comes back as it was read.
    pub(super) fn sign(
        &self,
        provider: &Provider,
        url: Option<&str>,
        default_id: Option<Text>,
    ) -> Result<(Signed, Vec<u8>), Invalid> {
        let signer = provider.signer(self.sender.secrets()?).at("--secret-env")?;
        let body = self.body.read()?;
        let id = self.id.clone().or(default_id.map(|id| id.as_str().to_owned()));
        let id = id.unwrap_or_else(|| format!("msg_{}", uuid::Uuid::new_v4().simple()));
        let mut message = Message::new(id.trim(), self.now.get(), &body);
        message.url = url;
        Ok((signer.sign(&message).at("cannot sign")?, body))
    }
}

pub(super) fn run(Args { options }: &Args) -> anyhow::Result<ExitCode> {
    let provider = options.sender.provider()?;
    let url = public_url(&provider, options.url.as_deref())?;
    let (signed, _) = options.sign(&provider, url, None)?;
    if let Some(query) = signed.url.as_deref().and_then(|url| url.rsplit(['?', '&']).next()) {
        writeln!(
            io::stderr(),
            "note: add {query} to the end of the URL's query; it was signed so"
        )?;
    }
    let lines = signed.headers.iter().map(|(name, value)| format!("{name}: {value}\n"));
    let mut text = String::from_iter(lines).into_bytes();
    if let Some(body) = signed.body {
        text.push(b'\n');
        text.extend(body);
    }
    output::print_bytes(&text)?;
    Ok(ExitCode::SUCCESS)
}
