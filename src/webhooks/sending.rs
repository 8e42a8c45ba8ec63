use std::fmt;
use std::sync::{Arc, OnceLock};

use webhook_core::store::Outbox;
use webhook_core::{ConfigError, DeliveryPolicy, Transport};
use webhook_http::{HttpTransport, HttpTransportBuilder};
use webhook_retry::{AddressPolicy, Dispatcher, Endpoints, EventDefinition, SealingKeys};

use super::{Secrets, Sender, WebhooksBuilder};

type Change<T> = Box<dyn FnOnce(T) -> T + Send>;

/// The settings of sending, which its parts must agree on. Give them to
/// [`WebhooksBuilder::sending`].
#[must_use]
pub struct Sending {
    keys: Option<SealingKeys>,
    secrets: Secrets,
    dispatches: bool,
    addresses: AddressPolicy,
    event_id_header: Option<String>,
    header_prefixes: Option<Vec<String>>,
    event_types: Vec<EventDefinition>,
    max_payload: Option<usize>,
    http: HttpTransportBuilder,
    transport: Option<Arc<dyn Transport>>,
    dispatcher_changes: Vec<Change<Dispatcher>>,
    endpoints_changes: Vec<Change<Endpoints>>,
}

impl Sending {
    /// Sends to HTTPS endpoints on public addresses, and seals their secrets with these keys.
    pub fn new(keys: SealingKeys) -> Self {
        Self {
            keys: Some(keys),
            secrets: Secrets::Sealed,
            ..Self::dangerously_store_secrets_in_clear()
        }
    }

    /// Sends, and stores endpoints' secrets for anyone with the database or a backup to read.
    pub fn dangerously_store_secrets_in_clear() -> Self {
        Self { secrets: Secrets::InClear, dispatches: true, ..Self::without_key() }
    }

    /// Publishes and shows the history, but stores no secret, and leaves delivering to others.
    pub fn without_key() -> Self {
        Self {
            keys: None,
            secrets: Secrets::NotAtAll,
            dispatches: false,
            addresses: AddressPolicy::default(),
            event_id_header: None,
            header_prefixes: None,
            event_types: Vec::new(),
            max_payload: None,
            http: HttpTransport::builder(),
            transport: None,
            dispatcher_changes: Vec::new(),
            endpoints_changes: Vec::new(),
        }
    }

    /// Whether this process delivers. If not, deliveries wait for one that does.
    pub fn dispatch(self, dispatches: bool) -> Self {
        Self { dispatches, ..self }
    }

    /// What counts as delivered, when to try again, and when to give up on an endpoint.
    pub fn policy(self, policy: DeliveryPolicy) -> Self {
        self.dispatcher(|dispatcher| dispatcher.policy(policy))
    }

    /// Which URLs may be saved, and which addresses dialled.
    pub fn addresses(self, addresses: AddressPolicy) -> Self {
        Self { addresses, ..self }
    }

    /// Sends the event's id in this header too, which no endpoint can then set.
    pub fn event_id_header(self, name: &str) -> Self {
        Self { event_id_header: Some(name.trim().to_owned()), ..self }
    }

    /// Sends the signed headers under each of these prefixes, such as `["webhook", "svix"]`, for
    /// customers whose code knows other names.
    pub fn header_prefixes(self, prefixes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { header_prefixes: Some(prefixes.into_iter().map(Into::into).collect()), ..self }
    }

    /// Puts this type in the catalogue when a run starts.
    pub fn event_type(mut self, definition: EventDefinition) -> Self {
        self.event_types.push(definition);
        self
    }

    /// Refuses to publish payloads over this many bytes. The default is 5 MiB.
    pub fn max_payload(self, bytes: usize) -> Self {
        Self { max_payload: Some(bytes), ..self }
    }

    /// Changes the other settings of the HTTP transport: `.http(|it| it.send_trace_context(true))`.
    pub fn http(self, change: impl FnOnce(HttpTransportBuilder) -> HttpTransportBuilder) -> Self {
        Self { http: change(self.http), ..self }
    }

    /// Delivers through this transport, which gets none of the settings here.
    pub fn transport(self, transport: impl Transport) -> Self {
        Self { transport: Some(Arc::new(transport)), ..self }
    }

    /// Changes the dispatcher's other settings: `.dispatcher(|it| it.concurrency(512))`.
    pub fn dispatcher(
        mut self,
        change: impl FnOnce(Dispatcher) -> Dispatcher + Send + 'static,
    ) -> Self {
        self.dispatcher_changes.push(Box::new(change));
        self
    }

    /// Changes the endpoints' other settings: `.endpoints(|it| it.max_per_tenant(20))`.
    pub fn endpoints(
        mut self,
        change: impl FnOnce(Endpoints) -> Endpoints + Send + 'static,
    ) -> Self {
        self.endpoints_changes.push(Box::new(change));
        self
    }

    fn build(self, store: impl Outbox + Clone) -> Result<Sender, ConfigError> {
        let mut endpoints = Endpoints::new(store.clone()).addresses(self.addresses.clone());
        let mut http = self.http.addresses(self.addresses);
        if let Some(name) = &self.event_id_header {
            (endpoints, http) = (endpoints.reserve_header(name), http.event_id_header(name));
        }
        if let Some(all) = &self.header_prefixes {
            (endpoints, http) = (endpoints.header_prefixes(all), http.header_prefixes(all));
        }
        self.event_types.iter().try_for_each(EventDefinition::validate)?;
        if self.secrets == Secrets::InClear {
            endpoints = endpoints.dangerously_store_secrets_in_clear();
        }
        let keys = self.keys.unwrap_or_default();
        let endpoints = changed(endpoints.sealing(keys.clone()), self.endpoints_changes);

        let dispatcher = self.dispatches.then(|| {
            let transport: Arc<dyn Transport> = match self.transport {
                Some(own) => own,
                None => Arc::new(http.build()?),
            };
            let dispatcher = Dispatcher::new(store, transport).sealing(keys);
            let dispatcher = changed(dispatcher, self.dispatcher_changes);
            dispatcher.validate().map(|()| dispatcher)
        });
        Ok(Sender {
            endpoints,
            dispatcher: dispatcher.transpose()?,
            secrets: self.secrets,
            event_types: self.event_types,
        })
    }
}

fn changed<T>(part: T, changes: Vec<Change<T>>) -> T {
    changes.into_iter().fold(part, |part, change| change(part))
}

impl<S: Outbox + Clone> WebhooksBuilder<S> {
    /// Sends webhooks too, and offers their endpoints and deliveries in the API and the pages.
    pub fn sending(mut self, settings: Sending) -> Self {
        if let Some(bytes) = settings.max_payload {
            self.publisher = OnceLock::from(self.publisher().max_payload(bytes));
        }
        self.sender = Some(settings.build(self.store.clone()));
        #[cfg(feature = "admin")]
        if let Some(Ok(sender)) = &self.sender {
            self.backend = self.backend.clone().sending(sender.endpoints.clone(), self.publisher());
        }
        self
    }
}

impl fmt::Debug for Sending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sending").field("addresses", &self.addresses).finish_non_exhaustive()
    }
}
