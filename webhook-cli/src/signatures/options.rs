//! The options that several commands share. An error never quotes a value, which may be a secret.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use bytesize::ByteSize;
use webhook_kit::{HmacScheme, Provider, Secret};

use crate::config::{self, AtKey, Expect, Invalid, Keys};

const LARGEST_BODY: ByteSize = ByteSize::mib(64);

#[derive(Debug, clap::Args)]
pub(super) struct Sender {
    /// Whose rules apply; `webhook providers` lists them, and `custom` takes --scheme
    #[arg(long, value_name = "NAME")]
    provider: String,
    /// The environment variable that holds a secret; repeat it for several
    #[arg(long, value_name = "NAME")]
    secret_env: Vec<String>,
    /// What ties a message to you, such as webhook_id=ID, for apple, google_pubsub, paypal, plaid and sns
    #[arg(long, value_name = "KEY=VALUE")]
    expect: Vec<String>,
    /// A TOML file that describes the provider `custom`
    #[arg(long, value_name = "FILE")]
    scheme: Option<PathBuf>,
    /// The header in which the provider `token` has the bare secret [default: a bearer token]
    #[arg(long, value_name = "NAME")]
    token_header: Option<String>,
}

impl Sender {
    pub(super) fn provider(&self) -> Result<Provider, Invalid> {
        self.provider_with(&Keys::default())
    }

    pub(super) fn provider_with(&self, keys: &Keys) -> Result<Provider, Invalid> {
        let provider = provider(Some(&self.provider), self.scheme.as_deref())?;
        let provider =
            config::with_token_header(provider, self.token_header.as_deref(), "--token-header")?;
        Expect::from_options(&self.expect)?.bind(provider, keys, "--")
    }

    pub(super) fn secrets(&self) -> Result<Vec<Secret>, Invalid> {
        let read = |(index, name): (usize, &String)| match self.secret_env.len() {
            1 => config::from_variable("--secret-env", name),
            all => config::from_variable(&format!("--secret-env ({} of {all})", index + 1), name),
        };
        self.secret_env.iter().enumerate().map(read).collect()
    }
}

pub(super) fn provider(name: Option<&str>, scheme: Option<&Path>) -> Result<Provider, Invalid> {
    let read = |path| -> Result<HmacScheme, Invalid> {
        config::parse(&config::read_text(path).at("--scheme")?).at("--scheme")
    };
    config::provider(name, scheme.map(read).transpose()?.as_ref(), "--")
}

#[derive(Debug, clap::Args)]
pub(super) struct Moment {
    /// Take this for the present, in seconds since 1970
    #[arg(long, value_name = "UNIX_SECONDS", value_parser = unix_seconds)]
    now: Option<SystemTime>,
}

impl Moment {
    pub(super) fn get(&self) -> SystemTime {
        self.now.unwrap_or_else(SystemTime::now)
    }
}

fn unix_seconds(text: &str) -> Result<SystemTime, &'static str> {
    match text.trim().parse() {
        Ok(seconds @ ..100_000_000_000) => Ok(UNIX_EPOCH + Duration::from_secs(seconds)),
        Ok(_) => Err("that looks like milliseconds; give seconds"),
        Err(_) => Err("give whole seconds since 1970, as `date +%s` prints them"),
    }
}

#[derive(Debug, clap::Args)]
pub(super) struct Body {
    /// The file with the body's exact bytes, or - for standard input [default: an empty body]
    #[arg(long, value_name = "FILE")]
    body: Option<PathBuf>,
}

impl Body {
    pub(super) fn read(&self) -> Result<Vec<u8>, Invalid> {
        self.body.as_deref().map_or(Ok(Vec::new()), |path| read("--body", path, LARGEST_BODY))
    }

    pub(super) fn is_standard_input(&self) -> bool {
        self.body.as_deref().is_some_and(is_standard_input)
    }
}

pub(super) fn is_standard_input(path: &Path) -> bool {
    path == "-"
}

pub(super) fn read(option: &str, path: &Path, limit: ByteSize) -> Result<Vec<u8>, Invalid> {
    let mut bytes = Vec::new();
    let mut take = |reader: &mut dyn Read| reader.take(limit.as_u64() + 1).read_to_end(&mut bytes);
    let len = match is_standard_input(path) {
        true => take(&mut io::stdin()),
        false => File::open(path).and_then(|mut file| take(&mut file)),
    };
    match len.map_err(|error| format!("cannot read the file: {error}")).at(option)? {
        len if len as u64 > limit.as_u64() => {
            Err(Invalid::new(option, format!("over the limit of {limit}")))
        }
        _ => Ok(bytes),
    }
}

/// The URL as it was typed, once it is known to be whole. Some providers cannot do without it.
pub(super) fn public_url<'a>(
    provider: &Provider,
    url: Option<&'a str>,
) -> Result<Option<&'a str>, Invalid> {
    match url.map(str::trim) {
        Some(url) => http_url("--url", url).map(|_| Some(url)),
        None if provider.signs_query() => {
            let problem = format!("{} signs the URL that it calls, so give it", provider.name());
            Err(Invalid::new("--url", problem))
        }
        None => Ok(None),
    }
}

pub(super) fn http_url(option: &str, text: &str) -> Result<reqwest::Url, Invalid> {
    let url =
        reqwest::Url::parse(text).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    url.ok_or("must be a whole URL that starts with http:// or https://").at(option)
}
