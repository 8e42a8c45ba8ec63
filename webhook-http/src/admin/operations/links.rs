//! Portal links, which are expiring records.
//!
//! A link has two secrets. Its token opens the APIs. Its key, which is in the URL and then in a
//! cookie, opens only the pages: it is a digest of the token, so a URL that gets out gives no token.
//! The record is named by a digest of the key, so a backup holds neither.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use uuid::Uuid;
use webhook_core::store::{RecordChange, RecordPage, StoreError};
use webhook_core::{ConfigError, Key, Secret, Tenant};
use webhook_retry::SendError;

use super::caller::{Backend, Operator};
use super::error::Result;
use crate::admin::Access;

const TOKEN_PREFIX: &str = "whpl_";
/// Both secrets start with this many digits of a digest of the tenant, and so do the records' names.
/// That is how all of a tenant's links are found.
const OWNER_DIGITS: usize = 32;
const SECRET_DIGITS: usize = 64;
const LONGEST_LIFETIME: Duration = Duration::from_hours(30 * 24);
const MAX_FLAG_BYTES: usize = 4_096;
const REVOKED_AT_ONCE: usize = 200;

/// The portal's page that takes a key from its query.
pub(crate) const OPENING_PATH: &str = "/open";

/// Whose portal a link opens, for how long, and what it allows.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct LinkTerms {
    pub(crate) tenant: Tenant,
    pub(crate) grant: Grant,
    lifetime: Duration,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Grant {
    pub(crate) is_read_only: bool,
    pub(crate) feature_flags: Vec<String>,
    /// The tenant's name when the link was made.
    pub(crate) name: Option<String>,
}

impl LinkTerms {
    /// All that this customer may do, for 24 hours.
    pub fn new(tenant: Tenant) -> Self {
        Self { tenant, grant: Grant::default(), lifetime: Duration::from_hours(24) }
    }

    /// How long it lasts, from a second to 30 days. Its sessions end with it.
    pub fn lasting(self, lifetime: Duration) -> Self {
        Self { lifetime, ..self }
    }

    /// Lets its holder look, but change nothing and read no secret.
    pub fn read_only(mut self, is_read_only: bool) -> Self {
        self.grant.is_read_only = is_read_only;
        self
    }

    /// Shows its holder the event types that have one of these flags too.
    pub fn feature_flags(mut self, flags: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.grant.feature_flags = flags.into_iter().map(Into::into).collect();
        self
    }
}

/// A new link. Its secrets are never shown again.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct PortalLink {
    /// Opens the portal as the customer.
    pub url: Secret,
    /// The customer's bearer token in the API.
    pub token: Secret,
    /// When both stop working, by the store's clock.
    pub expires_at: SystemTime,
}

fn owner(tenant: &Tenant) -> String {
    format!("{:.OWNER_DIGITS$}", Key::custom(["link owner", tenant.as_str()]).to_string())
}

/// The owner's digits of a token or key, if it has their form. Others cost the store nothing.
fn owner_in(secret: &str) -> Option<&str> {
    let is_hex = secret.bytes().all(|byte| byte.is_ascii_hexdigit());
    (is_hex && secret.len() == OWNER_DIGITS + SECRET_DIGITS).then(|| &secret[..OWNER_DIGITS])
}

fn key_of(token: &str) -> Option<String> {
    let owner = owner_in(token.strip_prefix(TOKEN_PREFIX)?)?;
    Some(format!("{owner}{}", Key::custom(["link key", token])))
}

fn record_of(key: &str) -> Option<String> {
    Some(format!("link/{}/{}", owner_in(key)?, Key::custom([key])))
}

impl Backend {
    pub(crate) async fn create_link(
        &self,
        LinkTerms { tenant, mut grant, lifetime }: LinkTerms,
    ) -> std::result::Result<PortalLink, SendError> {
        if !(Duration::from_secs(1)..=LONGEST_LIFETIME).contains(&lifetime) {
            return Err(ConfigError::new("a link lasts from 1 second to 30 days").into());
        } else if grant.feature_flags.iter().map(|it| it.len() + 1).sum::<usize>() > MAX_FLAG_BYTES
        {
            return Err(ConfigError::new("a link has at most 4 KiB of feature flags").into());
        }
        if let Ok(endpoints) = self.endpoints() {
            grant.name = endpoints.directory().get(&tenant).await?.map(|it| it.details.name);
        }
        let [first, second] = [(); 2].map(|()| Uuid::new_v4().simple());
        let token = format!("{TOKEN_PREFIX}{}{first}{second}", owner(&tenant));
        let key = key_of(&token).unwrap_or_default();
        let (name, value) =
            (record_of(&key).unwrap_or_default(), serde_json::json!((tenant.as_str(), grant)));
        let expires_at = self.store.now().await? + lifetime;
        let change = RecordChange::new(&name, None, Some(&value.to_string())).lasting(lifetime);
        RecordChange { tenant: Some(tenant), ..change }.make(&*self.store).await?;
        let url = self.portal_url.as_ref().map(|url| format!("{url}{OPENING_PATH}?key={key}"));
        Ok(PortalLink {
            url: Secret::new(url.unwrap_or_default()),
            token: Secret::new(token),
            expires_at,
        })
    }

    pub(crate) async fn revoke_links(
        &self,
        tenant: &Tenant,
    ) -> std::result::Result<(), StoreError> {
        let prefix = format!("link/{}/", owner(tenant));
        let mut page =
            RecordPage { prefix, past: None, is_descending: false, limit: REVOKED_AT_ONCE };
        loop {
            let found = self.store.records_page(&page).await?;
            let Some((last, _)) = found.last() else { return Ok(()) };
            page.past = Some(last.clone());
            let removals = found.iter().map(|(name, it)| RecordChange::new(name, Some(it), None));
            self.store.change_records(&Vec::from_iter(removals)).await?;
        }
    }

    /// What a live link with this token allows. The store is asked each time, so that a revocation
    /// holds at once.
    pub(crate) async fn access_by_token(
        &self,
        token: &[u8],
    ) -> std::result::Result<Option<Access>, StoreError> {
        let key = str::from_utf8(token.trim_ascii()).ok().and_then(key_of);
        self.access_by_key(&key.unwrap_or_default()).await
    }

    pub(crate) async fn access_by_key(
        &self,
        key: &str,
    ) -> std::result::Result<Option<Access>, StoreError> {
        let Some(name) = record_of(key) else { return Ok(None) };
        let stored = self.store.records(&name).await?.remove(&name);
        let link = stored.and_then(|text| serde_json::from_str::<(String, Grant)>(&text).ok());
        Ok(link.map(|(tenant, grant)| {
            Access::Link(LinkTerms { grant, ..LinkTerms::new(Tenant::from_stored(&tenant)) })
        }))
    }
}

impl Operator {
    pub(crate) fn has_portal(&self) -> bool {
        self.backend.portal_url.is_some()
    }

    /// Without a portal, its URL is empty.
    pub(crate) async fn create_link(&self, terms: LinkTerms) -> Result<PortalLink> {
        self.act.concerns_endpoint_of(&terms.tenant);
        // With no sealing key, a repeat gets a link of its own, or the store would hold the token.
        if !self.backend.endpoints()?.can_store_secrets() {
            self.act.keep_no_answer();
        }
        Ok(self.backend.create_link(terms).await?)
    }

    pub(crate) async fn revoke_links(&self, tenant: &Tenant) -> Result<()> {
        Ok(self.backend.revoke_links(tenant).await?)
    }
}
