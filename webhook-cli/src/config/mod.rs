//! The configuration file, with a module for each table.
//!
//! Loading checks the keys and the form of each value. Secrets and certificates are read later,
//! by the commands that need them. Nothing here has `Debug`, because URLs can hold passwords.

mod error;
mod file;
mod limits;
mod provider;
mod secrets;
mod source;
mod store;
mod tls;
mod values;
mod worker;

use std::collections::BTreeMap;
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::Path;

use serde::Deserialize;
use tokio_rustls::TlsAcceptor;

pub(crate) use self::error::{AtKey, Invalid};
pub(crate) use self::file::{parse, read_text};
use self::limits::LimitsConfig;
pub(crate) use self::provider::provider;
use self::source::SourceConfig;
pub(crate) use self::source::{Handling, Route};
use self::store::PostgresConfig;
pub(crate) use self::store::{StoreKind, StoreSettings};
use self::tls::TlsConfig;
pub(crate) use self::values::duration;
use self::worker::WorkerConfig;
use crate::listener::ConnectionLimits;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Config {
    store: Option<String>,
    store_env: Option<String>,
    postgres: Option<PostgresConfig>,
    listen: Option<toml::Value>,
    tls: Option<TlsConfig>,
    sources: BTreeMap<String, SourceConfig>,
    pub(crate) worker: WorkerConfig,
    pub(crate) limits: LimitsConfig,
}

/// What a server is made from, once everything has been checked.
pub(crate) struct Plan {
    pub(crate) store: StoreSettings,
    pub(crate) listen: SocketAddr,
    pub(crate) tls: Option<TlsAcceptor>,
    pub(crate) connections: ConnectionLimits,
    pub(crate) routes: Vec<Route>,
}

impl Config {
    pub(crate) fn load(path: &Path) -> Result<Self, Invalid> {
        Self::parse(&file::read_text(path).at(path.display())?)
    }

    pub(crate) fn parse(text: &str) -> Result<Self, Invalid> {
        file::parse(text)
    }

    /// Reads the secrets and the certificate, and checks the keys against each other.
    pub(crate) fn plan(&self) -> Result<Plan, Invalid> {
        let store = self.store()?;
        Ok(Plan {
            listen: self.listen()?,
            tls: self.tls.as_ref().map(TlsConfig::acceptor).transpose()?,
            connections: self.limits.connections()?,
            routes: self.routes(store.kind)?,
            store,
        })
    }

    fn listen(&self) -> Result<SocketAddr, Invalid> {
        let text = self.listen.as_ref().map_or(Some("127.0.0.1:8080"), toml::Value::as_str);
        let addresses = text.and_then(|text| text.trim().to_socket_addrs().ok());
        // `localhost` has two addresses, and most clients that name it can use the IPv4 one.
        let address = addresses.and_then(|all| all.min_by_key(SocketAddr::is_ipv6));
        address
            .ok_or("must be an address and a port, such as \"127.0.0.1:8080\" or \"[::]:8080\"")
            .at("listen")
    }

    fn routes(&self, store: StoreKind) -> Result<Vec<Route>, Invalid> {
        let route = |(name, source): (&String, &SourceConfig)| {
            let table = format!("sources.{}", name.escape_debug());
            webhook_kit::SourceName::new(name).at(&table)?;
            source
                .route(name, store, self.worker.timeout.0)
                .map_err(|invalid| invalid.within(table))
        };
        self.sources.iter().map(route).collect()
    }
}
