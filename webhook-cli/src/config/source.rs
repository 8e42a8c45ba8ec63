//! A `[sources.NAME]` table. Errors name the key within the table.

use std::collections::BTreeMap;
use std::fs::OpenOptions;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use webhook_kit::verify::ReplayWindow;
use webhook_kit::{Field, HmacScheme, Secret, Source, SourceName, Tenant, Verifier};

use super::forward::{ForwardConfig, Rate, Route, Target};
use super::mode::{self, Handling, Mode};
use super::order::OrderConfig;
use super::provider::with_token_header;
use super::values::{Count, Size, Timeout, header_name};
use super::{AtKey, Expect, Invalid, Keys, StoreKind, provider, secrets};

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
    verification_token_to: Option<PathBuf>,
    token_header: Option<String>,
    #[serde(default)]
    expect: Expect,
    #[serde(default)]
    keys: Keys,
    forward_to: Option<String>,
    forward_secret_env: Option<Vec<String>>,
    #[serde(default)]
    forward_headers_env: BTreeMap<String, String>,
    #[serde(default)]
    dangerously_forward_unsigned: bool,
    concurrency: Option<Count<10_000>>,
    rate_limit: Option<Rate>,
    #[serde(default)]
    routes: BTreeMap<String, ForwardConfig>,
    mode: Option<Mode>,
    order: Option<OrderConfig>,
    public_url: Option<String>,
    id_header: Option<String>,
    deduplicate: Option<bool>,
    answer_probes: Option<bool>,
    #[serde(default)]
    require: BTreeMap<String, Vec<String>>,
    #[serde(default)]
    keep_headers: Vec<String>,
    max_body: Option<Size>,
    tolerance: Option<Timeout>,
    retention: Option<Timeout>,
    tenant: Option<String>,
}

/// A source, and what becomes of its events.
pub(crate) struct Served {
    pub(crate) source: Source,
    pub(crate) handling: Handling,
}

impl SourceConfig {
    pub(super) fn served(
        &self,
        name: &str,
        store: StoreKind,
        timeout: Duration,
    ) -> Result<Served, Invalid> {
        let source = self.source(name)?;
        let own = ForwardConfig {
            types: None,
            forward_to: self.forward_to.clone(),
            forward_secret_env: self.forward_secret_env.clone(),
            forward_headers_env: self.forward_headers_env.clone(),
            dangerously_forward_unsigned: self.dangerously_forward_unsigned,
            concurrency: self.concurrency,
            rate_limit: self.rate_limit,
        };
        let needs_inbox = own.pace_key().or(self.routes.keys().next().map(|_| "routes"));
        let handling =
            match mode::handling(self.mode, store, &source, own.target(timeout)?, needs_inbox)? {
                Handling::Durable(own) if !self.routes.is_empty() => {
                    Handling::Routed(self.routes(&source, own, timeout)?)
                }
                handling => handling,
            };
        Ok(Served { source, handling })
    }

    /// The source's own target becomes a route too, so that it holds up no other.
    fn routes(
        &self,
        source: &Source,
        own: Option<Target>,
        timeout: Duration,
    ) -> Result<Vec<Route>, Invalid> {
        let main =
            |target| Route { name: SourceName::MAIN_ROUTE.into(), types: vec!["*".into()], target };
        let mut routes = Vec::from_iter(own.map(main));
        for (name, config) in &self.routes {
            let table = format!("routes.{}", name.escape_debug());
            source.name().with_route(name).at(&table)?;
            if routes.iter().any(|route| route.name == *name) {
                return Err(Invalid::new(table, "the source's own forward_to has this name"));
            }
            let route = config.route(name, timeout).map_err(|invalid| invalid.within(&table))?;
            if source.provider().event_type().is_none() && !route.types.iter().any(|it| it == "*") {
                let problem = "this source's events have no types, so none would match; remove it";
                return Err(Invalid::new(format!("{table}.types"), problem));
            }
            routes.push(route);
        }
        Ok(routes)
    }

    fn verifier(&self) -> Result<Verifier, Invalid> {
        let provider = provider(self.provider.as_deref(), self.scheme.as_ref(), "")?;
        let provider = with_token_header(provider, self.token_header.as_deref(), "token_header")?;
        let provider = self.expect.bind(provider, &self.keys, "")?;
        let mut named = secrets::from_variables("secret_env", &self.secret_env)?;
        named.extend(secrets::from_files("secret_file", &self.secret_file)?);
        if named.is_empty() {
            if let Ok(verifier) = provider.verifier(self.keys.unused_secret(&provider)) {
                return Ok(verifier);
            }
            let problem = "no secret is named; add secret_env = [\"NAME\"], or secret_file";
            return Err(Invalid::new("secret_env", problem));
        }
        provider.verifier(secrets::checked(named, |one| provider.verifier(one))?).at("secret_env")
    }

    fn source(&self, name: &str) -> Result<Source, Invalid> {
        let mut source = Source::new(name, self.verifier()?).at("provider")?;
        if let Some(resolver) = self.keys.resolver(source.provider(), "")? {
            source = source.key_resolver(resolver);
        }
        if let Some(url) = &self.public_url {
            source = source.public_url(url).at("public_url")?;
        }
        source = self.with_requirements(source)?;
        let lacking = if source.provider().signs_url() { "public_url" } else { "require" };
        source.validate().at(lacking)?;
        if let Some(path) = self.verification_token_to.clone() {
            if source.provider().name() != "notion" {
                return Err(Invalid::new(
                    "verification_token_to",
                    "only notion sends one; remove it",
                ));
            }
            source = source.on_offered_secret(move |token| save_privately(&path, &token));
        }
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
        if let Some(is_on) = self.deduplicate {
            source = source.deduplicate(is_on);
        }
        if let Some(is_on) = self.answer_probes {
            source = source.answer_probes(is_on);
        }
        self.with_headers(source)
    }

    fn with_requirements(&self, mut source: Source) -> Result<Source, Invalid> {
        for (pointer, values) in &self.require {
            let values = values.iter().map(|value| value.trim());
            source = source.require(Field::json(pointer), values).at("require")?;
        }
        Ok(source)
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

fn save_privately(path: &Path, secret: &Secret) -> io::Result<()> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
        .write(true)
        .create(true)
        .truncate(true)
        .open(path)?
        .write_all(secret.expose().as_bytes())
}
