mod agreed_key;
mod change;
mod history;
mod new_endpoint;
mod on_request;
mod reseal;
mod secrets;
mod switching;
mod urls;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use webhook_core::store::{
    EndpointFilter, Fenced, Outbox, Page, StoreError, StoreErrorKind, Tenants, Token,
};
use webhook_core::time::SystemClock;
use webhook_core::{
    AttemptDetails, Clock, ConfigError, Credentials, CustomHeader, Endpoint, EndpointId,
    EndpointSettings, Secret, Tenant,
};

pub use self::change::EndpointChange;
use self::change::Rules;
pub(super) use self::change::check_metadata;
pub use self::new_endpoint::NewEndpoint;
use self::urls::masked;

use super::sealing::{Confidential, KeyId, new_secret};
use super::{AddressPolicy, Catalogue, Directory, EventDefinition, SealingKeys, SendError};
use crate::backoff::repeat_if_in_doubt;
use crate::new_id;

/// How often an edit starts again after losing to another.
const EDIT_TRIES: usize = 16;

/// Creates and manages the endpoints that events are sent to, and reads their history.
///
/// Each method takes the [`Tenants`] that its caller may see. Anyone else's endpoint is
/// [`SendError::NotFound`]. Clones are cheap.
#[derive(Clone)]
pub struct Endpoints {
    store: Arc<dyn Outbox>,
    catalogue: Catalogue,
    directory: Directory,
    header_prefix: String,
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
        let store = Arc::new(store);
        Self {
            catalogue: Catalogue::new(store.clone()),
            directory: Directory::new(store.clone()),
            header_prefix: AttemptDetails::STANDARD_PREFIX.to_owned(),
            store,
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

    /// The prefixes of the signed headers, as the transport has them. No custom header may take
    /// their names, and the portal's instructions use the first.
    #[must_use]
    pub fn header_prefixes(mut self, prefixes: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let prefixes =
            Vec::from_iter(prefixes.into_iter().map(|it| it.as_ref().trim().to_ascii_lowercase()));
        let names =
            |prefix| ["id", "timestamp", "signature"].map(|name| format!("{prefix}-{name}"));
        self.rules.reserved_headers.extend(prefixes.iter().flat_map(names));
        Self { header_prefix: prefixes.into_iter().next().unwrap_or(self.header_prefix), ..self }
    }

    /// The first of the [prefixes](Self::header_prefixes).
    #[doc(hidden)]
    pub fn first_header_prefix(&self) -> &str {
        &self.header_prefix
    }

    /// The event types that endpoints choose from.
    pub fn catalogue(&self) -> &Catalogue {
        &self.catalogue
    }

    /// The tenants' names.
    pub fn directory(&self) -> &Directory {
        &self.directory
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

    /// Creates an endpoint, and returns it with its signing secret.
    pub async fn create(&self, new: NewEndpoint) -> Result<(Endpoint, Secret), SendError> {
        let tenant = new.tenant?;
        let id = new.id.unwrap_or_else(|| EndpointId::from_stored(&new_id("ep")));
        let mut settings = EndpointSettings::new(
            String::new(),
            Vec::new(),
            Credentials::from_stored(""),
            Token::random(),
        );
        let mut confidential = Confidential::default();
        confidential.secrets.push(new.secret.map_or_else(|| Ok(new_secret()), secrets::imported)?);
        let catalogue = self.catalogue_for(&new.change).await?;
        new.change.apply(&self.rules, &catalogue, &mut settings, &mut confidential)?;
        let (key, limit) = (self.agree_on_key().await?, self.max_per_tenant);
        self.seal(key, &id, &mut settings, &confidential)?;
        let create = || self.store.create_endpoint(&id, &tenant, &settings, limit);
        let too_many = || ConfigError::new(format!("a tenant has at most {limit} endpoints"));
        let endpoint = match repeat_if_in_doubt(create).await {
            Ok(Some(endpoint)) if endpoint.tenant == tenant => endpoint,
            Ok(Some(_)) => return Err(ConfigError::new("this id is another tenant's").into()),
            Ok(None) => {
                return Err(self.uid_taken(&tenant, &settings).await?.unwrap_or(too_many().into()));
            }
            Err(error) => return Err(self.explain(error, &tenant, &settings).await?),
        };
        self.confirm_key(&id, key).await?;
        // The secret is read back, since an earlier call may have created the endpoint.
        let secret = self.reveal_secret(&endpoint)?;
        Ok((self.shown(endpoint), secret))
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

    /// The names of an endpoint's custom headers.
    pub fn header_names(&self, endpoint: &Endpoint) -> Result<Vec<String>, SendError> {
        let headers = self.keys.open(&endpoint.id, &endpoint.settings.credentials)?.headers;
        Ok(headers.iter().map(|header| header.name().to_owned()).collect())
    }

    /// An endpoint's custom headers, with their values.
    pub fn reveal_headers(&self, endpoint: &Endpoint) -> Result<Vec<CustomHeader>, SendError> {
        Ok(self.keys.open(&endpoint.id, &endpoint.settings.credentials)?.headers)
    }

    /// An endpoint's newest signing secret.
    pub fn reveal_secret(&self, endpoint: &Endpoint) -> Result<Secret, SendError> {
        let secrets = self.keys.open(&endpoint.id, &endpoint.settings.credentials)?.secrets;
        secrets.into_iter().next().ok_or(SendError::Sealed("there is none; rotate the secret"))
    }

    /// Whether it has a sealing key, or may do without one.
    #[doc(hidden)]
    pub fn can_store_secrets(&self) -> bool {
        !self.keys.ids().is_empty() || self.may_store_in_clear || self.store.is_ephemeral()
    }

    /// Encrypts bytes that hold an endpoint's secrets, as those are in the store. With no sealing key
    /// they stay in clear. They open only under the same `name`.
    #[doc(hidden)]
    pub async fn seal_copy(&self, name: &str, bytes: &[u8]) -> Result<Vec<u8>, SendError> {
        let key = if self.keys.ids().is_empty() { None } else { self.agree_on_key().await? };
        self.keys.seal_bytes(key, name, bytes)
    }

    /// Opens what [`Endpoints::seal_copy`] gave.
    #[doc(hidden)]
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
        let catalogue = self.catalogue_for(&change).await?;
        let apply = |open: &mut EndpointSettings, sealed: &mut _| {
            if change.revision.is_some_and(|expected| expected != open.revision) {
                return Err(SendError::Changed);
            }
            open.details.edited_at = Some(self.clock.now());
            Ok(change.apply(&self.rules, &catalogue, open, sealed)?)
        };
        self.edit(tenants, id, apply).await
    }

    /// Deletes the endpoint with its secrets. Its history stays until it is pruned.
    pub async fn delete(&self, tenants: &Tenants, id: &EndpointId) -> Result<(), SendError> {
        Ok(self.store.delete_endpoint(&self.stored(tenants, id).await?.id).await?)
    }

    async fn catalogue_for(
        &self,
        change: &EndpointChange,
    ) -> Result<Vec<EventDefinition>, SendError> {
        match &change.event_types {
            Some(chosen) if !chosen.is_empty() => self.catalogue.list().await,
            _ => Ok(Vec::new()),
        }
    }

    async fn uid_taken(
        &self,
        tenant: &Tenant,
        settings: &EndpointSettings,
    ) -> Result<Option<SendError>, StoreError> {
        let Some(uid) = settings.uid.clone() else { return Ok(None) };
        let filter =
            EndpointFilter { uid: Some(uid), ..EndpointFilter::new(Tenants::One(tenant.clone())) };
        let holder = self.store.list_endpoints(&filter, Page::first(1)).await?.pop();
        Ok(holder.map(|endpoint| SendError::UidTaken(endpoint.id)))
    }

    /// A store says only that it has refused the settings.
    async fn explain(
        &self,
        error: StoreError,
        tenant: &Tenant,
        settings: &EndpointSettings,
    ) -> Result<SendError, StoreError> {
        match error.kind() {
            StoreErrorKind::Refused => self.uid_taken(tenant, settings).await?.ok_or(error),
            _ => Err(error),
        }
    }

    async fn edit(
        &self,
        tenants: &Tenants,
        id: &EndpointId,
        change: impl Fn(&mut EndpointSettings, &mut Confidential) -> Result<(), SendError>,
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
            match repeat_if_in_doubt(update).await {
                Ok(Fenced::Lost) => {}
                Ok(Fenced::Applied) => {
                    // Lifting a limit or the order lets waiting deliveries start.
                    self.store.outbox_signal().raise();
                    return Ok(self.shown(endpoint));
                }
                Err(error) => {
                    return Err(self.explain(error, &endpoint.tenant, &endpoint.settings).await?);
                }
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
            Ok(Confidential { url, secrets, .. }) => {
                let last_end = secrets.iter().filter_map(Secret::expiry).max();
                endpoint.overlap_ends_at = last_end.filter(|end| *end > self.clock.now());
                masked(&url)
            }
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
