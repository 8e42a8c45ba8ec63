//! `forward_to` and the keys that go with it, which sources, routes and notices share.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use webhook_kit::receive::Pattern;
use webhook_kit::send::RateLimit;
use webhook_kit::{Forwarder, Secret, providers};

use super::values::{Count, header_name};
use super::{AtKey, Invalid, secrets};

const UNSIGNED: &str = "this target is beyond loopback, and could not tell our calls from a \
                        stranger's; add forward_secret_env = [\"NAME\"] or forward_headers_env, or put a user and \
                        password in the URL, or else add dangerously_forward_unsigned = true";

/// Where events are forwarded, and how fast.
#[derive(Clone)]
pub(crate) struct Target {
    pub(crate) forwarder: Forwarder,
    pub(crate) concurrency: Option<usize>,
    pub(crate) rate_limit: Option<u32>,
}

/// One of a source's several targets.
pub(crate) struct Route {
    pub(crate) name: String,
    pub(crate) types: Vec<String>,
    pub(crate) target: Target,
}

pub(super) type Rate = Count<{ RateLimit::MAX as usize }>;

/// A `[sources.NAME.routes.NAME]` table. Sources and notices have the same keys among their own.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table, such as [sources.crm.routes.billing]")]
pub(super) struct ForwardConfig {
    pub(super) types: Option<Vec<String>>,
    pub(super) forward_to: Option<String>,
    pub(super) forward_secret_env: Option<Vec<String>>,
    pub(super) forward_headers_env: BTreeMap<String, String>,
    pub(super) dangerously_forward_unsigned: bool,
    pub(super) concurrency: Option<Count<10_000>>,
    pub(super) rate_limit: Option<Rate>,
}

impl ForwardConfig {
    pub(super) fn target(&self, timeout: Duration) -> Result<Option<Target>, Invalid> {
        let signing = self.forward_secret_env.as_deref().map(signing_secrets).transpose()?;
        let Some(url) = &self.forward_to else {
            let key = self.pace_key().or(self
                .forward_headers_env
                .keys()
                .next()
                .map(|_| "forward_headers_env"));
            let refuse = |key| {
                Err(Invalid::new(key, "it is for the calls to forward_to, and there is none"))
            };
            return key.map_or(Ok(None), refuse);
        };
        let mut forwarder = Forwarder::new(url).at("forward_to")?.timeout(timeout);
        for (name, variable) in &self.forward_headers_env {
            let name = header_name(name).at("forward_headers_env")?;
            let key = format!("forward_headers_env.{name}");
            let value = secrets::from_variable(&key, variable)?;
            forwarder = forwarder.header(name.as_str(), &value).at(&key)?;
        }
        let forwarder = match signing {
            Some(secrets) => forwarder.signed_with(secrets).at("forward_secret_env")?,
            None if self.dangerously_forward_unsigned => forwarder.dangerously_forward_unsigned(),
            None => forwarder,
        };
        // The library's error names methods, where a file needs keys.
        forwarder.validate().map_err(|_| UNSIGNED).at("forward_to")?;
        Ok(Some(Target {
            forwarder,
            concurrency: self.concurrency.as_ref().map(|count| count.0),
            rate_limit: self.rate_limit.as_ref().and_then(|count| count.0.try_into().ok()),
        }))
    }

    /// A key that is set and makes events wait.
    pub(super) fn pace_key(&self) -> Option<&'static str> {
        self.rate_limit
            .as_ref()
            .map(|_| "rate_limit")
            .or(self.concurrency.as_ref().map(|_| "concurrency"))
    }

    pub(super) fn route(&self, name: &str, timeout: Duration) -> Result<Route, Invalid> {
        let types = self.types.clone().unwrap_or_else(|| vec!["*".to_owned()]);
        if types.is_empty() {
            return Err(Invalid::new("types", "name at least one, or remove it to take all"));
        }
        for (index, text) in types.iter().enumerate() {
            Pattern::new(text).at(format!("types[{index}]"))?;
        }
        let target = self.target(timeout)?.ok_or("a route needs a target").at("forward_to")?;
        Ok(Route { name: name.to_owned(), types, target })
    }
}

fn signing_secrets(names: &[String]) -> Result<Vec<Secret>, Invalid> {
    let named = secrets::at_least_one("forward_secret_env", names)?;
    secrets::checked(named, |one| providers::catalogue::standard().signer(one))
}
