//! The settings of providers whose keys are fetched or chained, for the file and the command line.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use serde::Deserialize;
use webhook_kit::providers::fetched::{self, Environment};
use webhook_kit::verify::{FixedKey, KeyResolver, Trust};
use webhook_kit::{HttpKeyResolver, Provider, Secret};

use super::{AtKey, Invalid, read_text, secrets, tls};

/// What ties a message to this receiver: an `expect` table, or the `--expect` options.
#[derive(Debug, Clone, Default, Deserialize)]
pub(crate) struct Expect(BTreeMap<String, Value>);

#[derive(Debug, Clone, Deserialize)]
#[serde(untagged, expecting = "a text, a number or a list of texts")]
enum Value {
    Text(String),
    Number(u64),
    List(Vec<String>),
}

impl Expect {
    /// Reads options of the form `KEY=VALUE`. A key that is repeated makes a list.
    pub(crate) fn from_options(options: &[String]) -> Result<Self, Invalid> {
        let mut lists = BTreeMap::<String, Vec<String>>::new();
        for option in options {
            let (key, value) = option.split_once('=').ok_or("write KEY=VALUE").at("--expect")?;
            lists.entry(key.trim().replace('-', "_")).or_default().push(value.to_owned());
        }
        Ok(Self(lists.into_iter().map(|(key, list)| (key, Value::List(list))).collect()))
    }

    /// The keys that the provider takes.
    fn keys(provider: &Provider) -> &'static [&'static str] {
        match provider.name() {
            "apple" => &["environment", "bundle_id", "app_apple_id"],
            "google_pubsub" => &["audience", "service_account"],
            "paypal" => &["environment", "webhook_id"],
            "plaid" => &["environment", "client_id"],
            "sns" => &["topics"],
            _ => &[],
        }
    }

    /// The provider of the catalogue, made to expect this. `dashes` stands before a key's name.
    pub(crate) fn bind(
        &self,
        provider: Provider,
        keys: &Keys,
        dashes: &str,
    ) -> Result<Provider, Invalid> {
        let (name, known, place) =
            (provider.name(), Self::keys(&provider), format!("{dashes}expect"));
        if self.0.keys().any(|key| !known.contains(&key.as_str())) {
            let takes = if known.is_empty() { "none".into() } else { known.join(", ") };
            return Err(Invalid::new(
                place,
                format!("it has an unknown key; {name} takes {takes}"),
            ));
        }
        let one = |key: &str| match &self.values(key)[..] {
            [value] => Ok(value.trim().to_owned()),
            [] => Err(Invalid::new(
                &place,
                format!("{name} signs for all its customers alike, so it needs your {key}"),
            )),
            _ => Err(Invalid::new(&place, format!("{key} takes one value"))),
        };
        let environment =
            || one("environment")?.parse::<Environment>().at(format!("{place}.environment"));
        let bound = match name {
            "apple" => {
                let (environment, bundle) = (environment()?, one("bundle_id")?);
                let number = |_| {
                    one("app_apple_id")?.parse().or(Err("app_apple_id must be a number")).at(&place)
                };
                let id = self.0.get("app_apple_id").map(number).transpose()?;
                let usual = fetched::apple(environment, &bundle, id).at(&place)?;
                let Some(root) = keys.document(dashes)? else { return Ok(usual) };
                return fetched::apple_with_root(environment, &bundle, id, root.as_bytes())
                    .at(Keys::place("file", dashes));
            }
            "google_pubsub" => fetched::google_pubsub(&one("audience")?, &one("service_account")?),
            "paypal" => fetched::paypal(environment()?, &one("webhook_id")?),
            "plaid" => fetched::plaid(environment()?, &one("client_id")?),
            "sns" => fetched::sns(self.values("topics")),
            _ => return Ok(provider),
        };
        bound.at(place)
    }

    fn values(&self, key: &str) -> Vec<String> {
        match self.0.get(key) {
            Some(Value::Text(text)) => vec![text.clone()],
            Some(Value::Number(number)) => vec![number.to_string()],
            Some(Value::List(list)) => list.clone(),
            None => Vec::new(),
        }
    }
}

/// Where the provider's keys come from: a `keys` table, or the options that start with `--keys-`.
#[derive(Default, Deserialize, clap::Args)]
#[serde(deny_unknown_fields, expecting = "a table, such as { file = \"test.pem\" }")]
pub(crate) struct Keys {
    /// Take the provider's certificate or keys from this file, and fetch none; for apple, the root
    #[arg(long = "keys-file", value_name = "FILE")]
    file: Option<PathBuf>,
    /// Fetch the provider's keys through this HTTP proxy
    #[arg(long = "keys-proxy", value_name = "URL")]
    proxy: Option<String>,
    #[arg(skip)]
    proxy_env: Option<String>,
    /// Trust these certificate authorities too, when the provider's keys are fetched
    #[arg(long = "keys-ca-file", value_name = "FILE")]
    ca_file: Option<PathBuf>,
}

// A proxy's URL can hold a password.
impl std::fmt::Debug for Keys {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Keys").finish_non_exhaustive()
    }
}

impl Keys {
    fn place(key: &str, dashes: &str) -> String {
        match dashes {
            "" => format!("keys.{key}"),
            _ => format!("{dashes}keys-{}", key.replace('_', "-")),
        }
    }

    fn document(&self, dashes: &str) -> Result<Option<String>, Invalid> {
        let read = |path| match read_text(path)? {
            text if text.contains("BEGIN CERTIFICATE") || text.trim().starts_with('{') => Ok(text),
            _ => Err("it must hold a certificate in PEM, or the provider's JSON".to_owned()),
        };
        self.file.as_deref().map(read).transpose().at(Self::place("file", dashes))
    }

    /// Plaid's secret serves only to fetch keys, so with a file this stands in for one.
    pub(crate) fn unused_secret(&self, provider: &Provider) -> Option<Secret> {
        let is_unused = provider.trust() == Trust::FetchedWithSecret && self.file.is_some();
        is_unused.then(|| Secret::new("unused"))
    }

    /// The resolver, if the provider's keys are fetched.
    pub(crate) fn resolver(
        &self,
        provider: &Provider,
        dashes: &str,
    ) -> Result<Option<Arc<dyn KeyResolver>>, Invalid> {
        let place = |key| Self::place(key, dashes);
        let for_calls = [
            ("proxy", self.proxy.is_some()),
            ("proxy_env", self.proxy_env.is_some()),
            ("ca_file", self.ca_file.is_some()),
        ];
        let for_calls = for_calls.into_iter().find_map(|(key, is_set)| is_set.then_some(key));
        let (trust, has_file) = (provider.trust(), self.file.is_some());
        let idle = match trust {
            Trust::Secret if has_file => Some("file"),
            _ => for_calls.filter(|_| has_file || !trust.is_fetched()),
        };
        if let Some(key) = idle {
            return Err(Invalid::new(place(key), "no key is fetched here; remove it"));
        }
        if !trust.is_fetched() {
            return Ok(None);
        }
        Ok(Some(match (self.document(dashes)?, for_calls) {
            (Some(document), _) => Arc::new(FixedKey::new(document)),
            (None, Some(_)) => Arc::new(self.own_resolver(dashes)?),
            (None, None) => {
                // Sources share one, which also keeps its keys when the configuration is reloaded.
                static USUAL: OnceLock<HttpKeyResolver> = OnceLock::new();
                let made = USUAL.get().cloned().map_or_else(HttpKeyResolver::new, Ok);
                let made = made.at(format!("{dashes}provider"))?;
                Arc::new(USUAL.get_or_init(|| made).clone())
            }
        }))
    }

    fn own_resolver(&self, dashes: &str) -> Result<HttpKeyResolver, Invalid> {
        let place = |key| Self::place(key, dashes);
        let mut builder = HttpKeyResolver::builder();
        if let Some((_, url)) = secrets::proxy(&self.proxy, &self.proxy_env, place)? {
            builder = builder.proxy(url.expose());
        }
        if let Some(path) = &self.ca_file {
            builder = builder.root_certificates(tls::authorities(path).at(place("ca_file"))?);
        }
        builder.build().at(format!("{dashes}keys"))
    }
}
