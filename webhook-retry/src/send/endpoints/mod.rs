mod agreed_key;
mod change;
mod reseal;
mod scan;
mod urls;

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use webhook_core::store::{DeliveryFilter, EndpointFilter, Fenced, Outbox, Page, Tenants, Token};
use webhook_core::time::{LONGEST_WAIT, SystemClock};
use webhook_core::{
    Clock, ConfigError, Credentials, Delivery, Endpoint, EndpointId, EndpointSettings, EventId,
    EventType, NewEvent, Secret,
};

use self::change::Rules;
pub use self::change::{EndpointChange, NewEndpoint};
use self::urls::masked;
use super::publisher::{publication, publish_alone};
use super::sealing::{Confidential, KeyId, new_secret};
use super::{AddressPolicy, InvalidInput, SealingKeys, SendError};
use crate::backoff::repeat_if_in_doubt;
use crate::new_id;

/// Each live secret adds a signature to every call.
const MAX_LIVE_SECRETS: usize = 10;
/// How often an edit starts again after losing to another.
const EDIT_TRIES: usize = 16;

/// Creates and manages the endpoints that events are sent to, and reads their history.
///
/// Each method takes the [`Tenants`] that its caller may see. Anyone else's endpoint is
/// [`SendError::NotFound`]. Clones are cheap.
#[derive(Clone)]
pub struct Endpoints {
    store: Arc<dyn Outbox>,
    keys: SealingKeys,
    may_store_in_clear: bool,
    rules: Rules,
    max_per_tenant: usize,
    overlap: Duration,
    clock: Arc<dyn Clock>,
}

impl Endpoints {
    /// How long an old secret usually goes on signing after a rotation: 24 h.
    pub const DEFAULT_ROTATION_OVERLAP: Duration = Duration::from_secs(24 * 60 * 60);

    /// The endpoints in this store. Creating, editing and rotating need [`Endpoints::sealing`].
    pub fn new(store: impl Outbox) -> Self {
        Self {
            store: Arc::new(store),
            keys: SealingKeys::default(),
            may_store_in_clear: false,
            rules: Rules::default(),
            max_per_tenant: 1_000,
            overlap: Self::DEFAULT_ROTATION_OVERLAP,
            clock: Arc::new(SystemClock),
        }
    }

    /// Encrypts secrets, custom headers and URLs. The dispatcher needs the same keys.
    ///
    /// The store remembers the key that seals. If the first key here is one that it has replaced,
    /// the present one seals instead, and without that no secret is written.
    #[must_use]
    pub fn sealing(self, keys: SealingKeys) -> Self {
        Self { keys, ..self }
    }

    /// Where there is no sealing key, stores secrets, custom headers and URLs in clear, for anyone
    /// with the database or a backup to read. A store that was ever sealed still refuses them.
    #[must_use]
    pub fn dangerously_store_secrets_in_clear(self) -> Self {
        Self { may_store_in_clear: true, ..self }
    }

    /// Which URLs are allowed. The transport needs the same policy.
    #[must_use]
    pub fn addresses(mut self, policy: AddressPolicy) -> Self {
        self.rules.addresses = policy;
        self
    }

    /// Refuses a custom header of this name, such as the transport's own event id header.
    #[must_use]
    pub fn reserve_header(mut self, name: &str) -> Self {
        self.rules.reserved_headers.push(name.to_owned());
        self
    }

    /// How many endpoints one tenant may have. The default is 1,000.
    #[must_use]
    pub fn max_per_tenant(self, endpoints: usize) -> Self {
        Self { max_per_tenant: endpoints, ..self }
    }

    /// The overlap of a rotation in the admin API and the dashboard, unless the caller chooses
    /// another. The default is 24 h.
    #[must_use]
    pub fn rotation_overlap(self, overlap: Duration) -> Self {
        Self { overlap, ..self }
    }

    /// The overlap of a rotation whose caller chooses none.
    pub fn get_rotation_overlap(&self) -> Duration {
        self.overlap
    }

    /// The clock that old secrets expire by.
    #[must_use]
    pub fn clock(self, clock: impl Clock) -> Self {
        Self { clock: Arc::new(clock), ..self }
    }

    /// Creates an endpoint, and returns it with its new signing secret.
    pub async fn create(&self, new: NewEndpoint) -> Result<(Endpoint, Secret), SendError> {
        let tenant = new.tenant?;
        let derived =
            new.key.map(|key| format!("ep_{:.32}", key.effect(tenant.as_str()).to_string()));
        let id = EndpointId::new(&derived.unwrap_or_else(|| new_id("ep")))?;
        let mut settings = EndpointSettings::new(
            String::new(),
            Vec::new(),
            Credentials::from_stored(""),
            Token::random(),
        );
        let mut confidential = Confidential::default();
        confidential.secrets.push(new_secret());
        new.change.apply(&self.rules, &mut settings, &mut confidential)?;
        let (key, limit) = (self.agree_on_key().await?, self.max_per_tenant);
        self.seal(key, &id, &mut settings, &confidential)?;
        let create = || self.store.create_endpoint(&id, &tenant, &settings, limit);
        let too_many = || ConfigError::new(format!("a tenant has at most {limit} endpoints"));
        let endpoint = repeat_if_in_doubt(create).await?.ok_or_else(too_many)?;
        self.confirm_key(&id, key).await?;
        // The secret is read back, since an earlier call may have created the endpoint.
        let secret =
            self.keys.open(&id, &endpoint.settings.credentials)?.secrets.into_iter().next();
        Ok((self.shown(endpoint), secret.ok_or(SendError::Contended)?))
    }

    /// The endpoint that has this id.
    pub async fn get(&self, tenants: &Tenants, id: &EndpointId) -> Result<Endpoint, SendError> {
        Ok(self.shown(self.stored(tenants, id).await?))
    }

    async fn stored(&self, tenants: &Tenants, id: &EndpointId) -> Result<Endpoint, SendError> {
        let mut filter = EndpointFilter::new(tenants.clone());
        filter.id = Some(id.clone());
        self.store.list_endpoints(&filter, Page::first(1)).await?.pop().ok_or(SendError::NotFound)
    }

    /// The endpoints that pass the filter, newest first. One that the sealing keys cannot open
    /// shows only the origin of its URL.
    pub async fn list(
        &self,
        filter: &EndpointFilter,
        page: Page,
    ) -> Result<Vec<Endpoint>, SendError> {
        let stored = self.store.list_endpoints(filter, page).await?;
        Ok(stored.into_iter().map(|endpoint| self.shown(endpoint)).collect())
    }

    /// The deliveries that pass the filter, newest first, with their attempts.
    pub async fn deliveries(
        &self,
        filter: &DeliveryFilter,
        page: Page,
    ) -> Result<Vec<Delivery>, SendError> {
        Ok(self.store.list_deliveries(filter, page).await?)
    }

    /// The names of an endpoint's custom headers. Their values are never shown again.
    pub fn header_names(&self, endpoint: &Endpoint) -> Result<Vec<String>, SendError> {
        let headers = self.keys.open(&endpoint.id, &endpoint.settings.credentials)?.headers;
        Ok(headers.iter().map(|header| header.name().to_owned()).collect())
    }

    /// Encrypts bytes that hold an endpoint's secrets, as those are in the store. With no sealing key
    /// they stay in clear. They open only under the same `name`.
    pub async fn seal_copy(&self, name: &str, bytes: &[u8]) -> Result<Vec<u8>, SendError> {
        let key = if self.keys.ids().is_empty() { None } else { self.agree_on_key().await? };
        self.keys.seal_bytes(key, name, bytes)
    }

    /// Opens what [`Endpoints::seal_copy`] gave.
    pub fn open_copy(&self, name: &str, sealed: &[u8]) -> Result<Vec<u8>, SendError> {
        self.keys.open_bytes(name, sealed)
    }

    /// Edits an endpoint. Pending deliveries go to the new URL, with the new headers.
    pub async fn update(
        &self,
        tenants: &Tenants,
        id: &EndpointId,
        change: EndpointChange,
    ) -> Result<Endpoint, SendError> {
        self.edit(tenants, id, |open, sealed| change.apply(&self.rules, open, sealed)).await
    }

    /// Gives the endpoint a new secret, and returns that. The old ones sign beside it for at most
    /// `overlap`; after a leak, pass zero.
    pub async fn rotate_secret(
        &self,
        tenants: &Tenants,
        id: &EndpointId,
        overlap: Duration,
    ) -> Result<Secret, SendError> {
        let (secret, now) = (new_secret(), self.clock.now());
        let end = now + overlap.min(LONGEST_WAIT);
        let rotate = |_: &mut _, Confidential { secrets, .. }: &mut Confidential| {
            let still_live = secrets.iter().filter_map(|old| {
                let expiry = old.expiry().map_or(end, |expiry| expiry.min(end));
                (expiry > now).then(|| old.clone().expires_at(expiry))
            });
            *secrets = std::iter::once(secret.clone()).chain(still_live).collect();
            if secrets.len() > MAX_LIVE_SECRETS {
                return Err(ConfigError::new(format!(
                    "at most {MAX_LIVE_SECRETS} secrets are live at once; rotate with no overlap"
                ))
                .into());
            }
            Ok(())
        };
        self.edit(tenants, id, rotate).await?;
        Ok(secret)
    }

    /// Enables the endpoint and resets its count of failures. What was skipped meanwhile is sent
    /// only on [`Endpoints::replay`].
    pub async fn enable(&self, tenants: &Tenants, id: &EndpointId) -> Result<Endpoint, SendError> {
        self.store.enable_endpoint(&self.stored(tenants, id).await?.id).await?;
        self.get(tenants, id).await
    }

    /// Disables the endpoint. Its pending and new deliveries are kept as skipped.
    pub async fn disable(&self, tenants: &Tenants, id: &EndpointId) -> Result<Endpoint, SendError> {
        self.store.disable_endpoint(&self.stored(tenants, id).await?.id).await?;
        self.get(tenants, id).await
    }

    /// Deletes the endpoint with its secrets. Its history stays until it is pruned.
    pub async fn delete(&self, tenants: &Tenants, id: &EndpointId) -> Result<(), SendError> {
        Ok(self.store.delete_endpoint(&self.stored(tenants, id).await?.id).await?)
    }

    /// Sends it a [`webhook.test`](EventType::test) event, even if it is disabled.
    pub async fn send_test(
        &self,
        tenants: &Tenants,
        id: &EndpointId,
    ) -> Result<EventId, SendError> {
        self.send_test_as(tenants, id, &EventId::from_stored(&new_id("msg"))).await
    }

    /// [`Endpoints::send_test`] under this id, so that a repeat sends nothing more.
    pub async fn send_test_as(
        &self,
        tenants: &Tenants,
        id: &EndpointId,
        event_id: &EventId,
    ) -> Result<EventId, SendError> {
        let (endpoint, event_type) = (self.stored(tenants, id).await?, EventType::test());
        let data = serde_json::json!({ "endpoint_id": id.as_str() });
        let payload = serde_json::json!({ "type": event_type.as_str(), "data": data }).to_string();
        let event = NewEvent::new(event_type.as_str(), payload).tenant(endpoint.tenant);
        let mut test = publication(event.id(event_id.as_str()))?;
        test.only_to = Some(endpoint.id);
        publish_alone(&*self.store, std::slice::from_ref(&test)).await?;
        Ok(test.event.id)
    }

    /// Starts its failed and skipped deliveries again, makes waiting ones due now, and answers
    /// how many changed. It leaves test events, and those published before `since`.
    pub async fn replay(
        &self,
        tenants: &Tenants,
        id: &EndpointId,
        since: Option<SystemTime>,
    ) -> Result<u64, SendError> {
        if !self.stored(tenants, id).await?.health.is_enabled() {
            return Err(SendError::Disabled);
        }
        let replayed = self.store.replay_deliveries(id, since).await?;
        self.store.outbox_signal().raise();
        Ok(replayed)
    }

    async fn edit(
        &self,
        tenants: &Tenants,
        id: &EndpointId,
        change: impl Fn(&mut EndpointSettings, &mut Confidential) -> Result<(), InvalidInput>,
    ) -> Result<Endpoint, SendError> {
        for _ in 0..EDIT_TRIES {
            let mut endpoint = self.stored(tenants, id).await?;
            let revision = endpoint.settings.revision;
            let mut confidential = self.keys.open(id, &endpoint.settings.credentials)?;
            change(&mut endpoint.settings, &mut confidential)?;
            // The key is asked for after the revision, so a resealing since then defeats the write.
            let key = self.agree_on_key().await?;
            self.seal(key, id, &mut endpoint.settings, &confidential)?;
            let update = || self.store.update_endpoint(id, revision, &endpoint.settings);
            if repeat_if_in_doubt(update).await? == Fenced::Applied {
                // Lifting a limit or the order lets waiting deliveries start.
                self.store.outbox_signal().raise();
                return Ok(self.shown(endpoint));
            }
        }
        Err(SendError::Contended)
    }

    /// Puts the confidential parts into the settings, as a new revision. The rest stays as it is.
    fn seal(
        &self,
        key: Option<KeyId>,
        id: &EndpointId,
        settings: &mut EndpointSettings,
        confidential: &Confidential,
    ) -> Result<(), SendError> {
        settings.credentials = self.keys.seal(key, id, confidential)?;
        settings.url.clone_from(&confidential.url);
        settings.url = settings.origin();
        settings.revision = Token::random();
        Ok(())
    }

    fn shown(&self, mut endpoint: Endpoint) -> Endpoint {
        let settings = &mut endpoint.settings;
        settings.url = match self.keys.open(&endpoint.id, &settings.credentials) {
            Ok(confidential) => masked(&confidential.url),
            Err(_) => settings.origin(),
        };
        endpoint
    }
}

impl fmt::Debug for Endpoints {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endpoints").field("rules", &self.rules).finish_non_exhaustive()
    }
}
