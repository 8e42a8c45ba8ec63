//! The configuration file, with a module for each table.
//!
//! Loading checks the keys and the form of each value. Secrets and certificates are read later,
//! by the commands that need them. Nothing here has `Debug`, because URLs can hold passwords.

mod address;
mod admin;
mod delivery;
mod error;
mod fetched;
mod file;
mod forward;
mod input;
mod limits;
mod mode;
mod offers;
mod order;
mod origin;
mod outline;
mod provider;
mod redis;
mod retention;
mod sealing;
mod secrets;
mod source;
mod store;
mod store_file;
mod tls;
mod values;
mod worker;

use std::collections::BTreeMap;

use serde::Deserialize;
use webhook_kit::{Sending, SourceName};

use self::address::Address;
use self::admin::AdminConfig;
pub(crate) use self::admin::AdminSettings;
use self::delivery::DeliveryConfig;
pub(crate) use self::delivery::Notices;
pub(crate) use self::error::{AtKey, Invalid};
pub(crate) use self::fetched::{Expect, Keys};
pub(crate) use self::file::{parse, read_text};
pub(crate) use self::forward::Target;
pub(crate) use self::input::{Addresses, Input};
use self::limits::LimitsConfig;
pub(crate) use self::mode::Handling;
pub(crate) use self::offers::{Offers, PORTAL_PATH};
use self::offers::{PortalConfig, SvixConfig};
use self::origin::Origin;
pub(crate) use self::provider::{provider, with_token_header};
use self::redis::RedisConfig;
use self::retention::RetentionConfig;
pub(crate) use self::secrets::from_variable;
pub(crate) use self::source::Served;
use self::source::SourceConfig;
use self::store::PostgresConfig;
pub(crate) use self::store::{StoreKind, StoreSettings};
pub(crate) use self::store_file::StoreFile;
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
    redis: Option<RedisConfig>,
    listen: Option<toml::Value>,
    tls: Option<TlsConfig>,
    sources: BTreeMap<String, SourceConfig>,
    pub(crate) worker: WorkerConfig,
    admin: Option<AdminConfig>,
    delivery: Option<DeliveryConfig>,
    portal: Option<PortalConfig>,
    svix: Option<SvixConfig>,
    pub(crate) retention: RetentionConfig,
    pub(crate) limits: LimitsConfig,
    /// All of the above, as it was written.
    #[serde(skip)]
    table: toml::Table,
    #[serde(skip)]
    origin: Option<Origin>,
    /// The demo makes a key of its own. No file can set this.
    #[serde(skip)]
    sealing_key: Option<webhook_kit::Secret>,
}

/// What a server is made from, once everything has been checked.
pub(crate) struct Plan {
    pub(crate) address: Address,
    pub(crate) connections: ConnectionLimits,
    pub(crate) sources: Vec<Served>,
    pub(crate) admin: Option<AdminSettings>,
    pub(crate) offers: Offers,
    pub(crate) sending: Sending,
    pub(crate) notices: Option<Notices>,
}

impl Config {
    pub(crate) fn parse(text: &str) -> Result<Self, Invalid> {
        let config: Self = file::parse(text)?;
        Ok(Self { table: file::parse(text)?, ..config })
    }

    /// Whether it can be read again, as a pipe's or a variable's cannot.
    pub(crate) fn is_from_a_file(&self) -> bool {
        self.origin.is_some()
    }

    /// Reads the secrets and the certificate, and checks the keys against each other.
    pub(crate) fn plan(&self) -> Result<Plan, Invalid> {
        if self.sources.is_empty()
            && self.admin.is_none()
            && self.delivery.is_none()
            && self.portal.is_none()
        {
            tracing::warn!("there is no [sources.NAME], [admin] or [delivery], so nothing to do");
        }
        self.warn_of_slips();
        let store = self.store_as_written()?;
        let admin = self.admin.as_ref().map(AdminConfig::settings).transpose();
        Ok(Plan {
            address: Address::new(self.listen.as_ref(), "127.0.0.1:8080", self.tls.as_ref())?,
            connections: self.limits.connections()?,
            sources: self.sources(store.kind)?,
            notices: self.notices(store.kind)?,
            admin: admin.map_err(|invalid| invalid.within("admin"))?,
            offers: self.offers(store.kind)?,
            sending: self.sending(store.kind)?,
        })
    }

    /// Whether this process delivers, if it has a `[delivery]` table.
    pub(crate) fn dispatches(&self) -> Option<bool> {
        self.delivery.as_ref().map(|table| table.dispatch)
    }

    fn sending(&self, store: StoreKind) -> Result<Sending, Invalid> {
        let (sending, prefixes) = (self.sealing(store)?, self.usual_header_prefixes());
        let Some(delivery) = &self.delivery else {
            return Ok(sending.header_prefixes(prefixes.iter().copied()));
        };
        delivery.apply_to(sending, prefixes).map_err(|invalid| invalid.within("delivery"))
    }

    fn notices(&self, store: StoreKind) -> Result<Option<Notices>, Invalid> {
        let Some(delivery) = &self.delivery else { return Ok(None) };
        if store == StoreKind::Redis {
            let problem = "sending needs a SQL store; use SQLite or Postgres, or remove this table";
            return Err(Invalid::new("delivery", problem));
        }
        delivery
            .notices(self.worker.timeout.0)
            .map_err(|invalid| invalid.within("delivery.notices"))
    }

    fn sources(&self, store: StoreKind) -> Result<Vec<Served>, Invalid> {
        let served = |(name, source): (&String, &SourceConfig)| {
            let table = format!("sources.{}", name.escape_debug());
            if SourceName::plain(name).at(&table)?.as_str() == SourceName::NOTICES {
                let problem = "this name is taken; forward notices with `delivery.notices`";
                return Err(Invalid::new(table, problem));
            }
            source
                .served(name, store, self.worker.timeout.0)
                .map_err(|invalid| invalid.within(table))
        };
        self.sources.iter().map(served).collect()
    }
}
