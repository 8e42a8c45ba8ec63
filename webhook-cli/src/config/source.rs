//! A `[sources.NAME]` table. Errors name the key within the table.

use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;
use webhook_kit::send::RateLimit;
use webhook_kit::verify::ReplayWindow;
use webhook_kit::{HmacScheme, Source, Tenant, Verifier};

use super::mode::{self, Handling, Mode};
use super::order::OrderConfig;
use super::values::{Count, Size, Timeout, header_name};
use super::{AtKey, Invalid, StoreKind, forward, provider, secrets};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table, such as [sources.crm]")]
pub(super) struct SourceConfig {
    provider: Option<String>,
    scheme: Option<HmacScheme>,
    #[serde(default)]
    secret_env: Vec<String>,
    #[serde(default)]
    secret_file: Vec<PathBuf>,
    verify_token_env: Option<String>,
    forward_to: Option<String>,
    forward_secret_env: Option<Vec<String>>,
    #[serde(default)]
    dangerously_forward_unsigned: bool,
    concurrency: Option<Count<10_000>>,
    rate_limit: Option<Count<{ RateLimit::MAX as usize }>>,
    mode: Option<Mode>,
    order: Option<OrderConfig>,
    public_url: Option<String>,
    id_header: Option<String>,
    #[serde(default)]
    keep_headers: Vec<String>,
    max_body: Option<Size>,
    tolerance: Option<Timeout>,
    retention: Option<Timeout>,
    tenant: Option<String>,
}

/// A source, and what becomes of its events.
pub(crate) struct Route {
    pub(crate) source: Source,
    pub(crate) handling: Handling,
    pub(crate) pace: Pace,
}

/// How fast a source's events are forwarded.
#[derive(Clone, Copy, Default)]
pub(crate) struct Pace {
    pub(crate) concurrency: Option<usize>,
    pub(crate) rate_limit: Option<u32>,
}

impl SourceConfig {
    pub(super) fn route(
        &self,
        name: &str,
        store: StoreKind,
        timeout: Duration,
    ) -> Result<Route, Invalid> {
        let source = self.source(name)?;
        let (url, secret_env) = (self.forward_to.as_deref(), self.forward_secret_env.as_deref());
        let forwarder =
            forward::forwarder(url, secret_env, self.dangerously_forward_unsigned, timeout)?;
        let handling = mode::handling(self.mode, store, &source, forwarder)?;
        Ok(Route { source, pace: self.pace(&handling)?, handling })
    }

    fn pace(&self, handling: &Handling) -> Result<Pace, Invalid> {
        let pace = Pace {
            concurrency: self.concurrency.as_ref().map(|count| count.0),
            rate_limit: self.rate_limit.as_ref().and_then(|count| count.0.try_into().ok()),
        };
        let key = pace.rate_limit.map(|_| "rate_limit").or(pace.concurrency.map(|_| "concurrency"));
        match (key, handling) {
            (Some(key), Handling::Inline(_)) => {
                let problem = "inline mode has nowhere for events to wait; remove it, or use \
                               mode = \"durable\" on a SQL store";
                Err(Invalid::new(key, problem))
            }
            (Some(key), Handling::Durable(None)) => {
                Err(Invalid::new(key, "it limits the calls to forward_to, and there is none"))
            }
            _ => Ok(pace),
        }
    }

    fn verifier(&self) -> Result<Verifier, Invalid> {
        let provider = provider(self.provider.as_deref(), self.scheme.as_ref(), "")?;
        let mut named = secrets::from_variables("secret_env", &self.secret_env)?;
        named.extend(secrets::from_files("secret_file", &self.secret_file)?);
        if named.is_empty() {
            let problem = "no secret is named; add secret_env = [\"NAME\"], or secret_file";
            return Err(Invalid::new("secret_env", problem));
        }
        provider.verifier(secrets::checked(named, |one| provider.verifier(one))?).at("secret_env")
    }

    fn source(&self, name: &str) -> Result<Source, Invalid> {
        let mut source = Source::new(name, self.verifier()?).at("provider")?;
        if let Some(url) = &self.public_url {
            source = source.public_url(url).at("public_url")?;
        }
        source.validate().at("public_url")?;
        if let Some(name) = &self.verify_token_env {
            source = source.verify_token(secrets::from_variable("verify_token_env", name)?);
            source.validate().at("verify_token_env")?;
        }
        if let Some(tenant) = &self.tenant {
            source = source.tenant(Tenant::new(tenant).at("tenant")?);
        }
        if let Some(Size(bytes)) = self.max_body {
            source = source.max_body(bytes);
        }
        if let Some(Timeout(retention)) = self.retention {
            source = source.retention(retention);
        }
        if let Some(Timeout(tolerance)) = self.tolerance {
            if !source.provider().coverage().time() {
                return Err(Invalid::new("tolerance", "this provider signs no time; remove it"));
            }
            source = source.window(ReplayWindow::new(tolerance));
        }
        if let Some(order) = &self.order {
            let order = order.order(source.provider())?;
            source = source.order(order).at("order")?;
        }
        self.with_headers(source)
    }

    fn with_headers(&self, mut source: Source) -> Result<Source, Invalid> {
        if let Some(name) = &self.id_header {
            source =
                source.id_header(header_name(name).at("id_header")?.as_str()).at("id_header")?;
        }
        for (index, name) in self.keep_headers.iter().enumerate() {
            let key = format!("keep_headers[{index}]");
            source = source.keep_headers([header_name(name).at(&key)?]).at(&key)?;
        }
        Ok(source)
    }
}
