//! The `[portal]` and `[svix]` tables: what a sender offers besides its own API.

use serde::Deserialize;
use webhook_kit::PortalAddress;

use super::{AtKey, Config, Invalid, StoreKind};

/// Where the main address serves the portal.
pub(crate) const PORTAL_PATH: &str = "/portal";

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table, with public_url")]
pub(super) struct PortalConfig {
    public_url: String,
    #[serde(default)]
    frame_ancestors: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an empty table: [svix]")]
pub(super) struct SvixConfig {}

pub(crate) struct Offers {
    pub(crate) portal: Option<PortalAddress>,
    pub(crate) has_svix: bool,
}

impl PortalConfig {
    fn address(&self) -> Result<PortalAddress, Invalid> {
        let address = PortalAddress::new(&self.public_url).at("portal.public_url")?;
        if !address.path().ends_with(PORTAL_PATH) {
            let problem = "it must end in /portal, where the main address serves the portal";
            return Err(Invalid::new("portal.public_url", problem));
        }
        self.frame_ancestors.iter().enumerate().try_fold(address, |address, (index, origin)| {
            address.frame_ancestor(origin).at(format!("portal.frame_ancestors[{index}]"))
        })
    }
}

impl Config {
    pub(super) fn offers(&self, store: StoreKind) -> Result<Offers, Invalid> {
        let present = [("portal", self.portal.is_some()), ("svix", self.svix.is_some())];
        if let Some((table, _)) =
            present.iter().find(|(_, is_there)| *is_there && store == StoreKind::Redis)
        {
            let problem = "sending needs a SQL store; use SQLite or Postgres, or remove this table";
            return Err(Invalid::new(*table, problem));
        }
        let portal = self.portal.as_ref().map(PortalConfig::address).transpose()?;
        Ok(Offers { portal, has_svix: self.svix.is_some() })
    }

    /// The prefixes of the signed headers, unless `[delivery]` names others.
    pub(super) fn usual_header_prefixes(&self) -> &'static [&'static str] {
        if self.svix.is_some() { &["webhook", "svix"] } else { &["webhook"] }
    }
}
