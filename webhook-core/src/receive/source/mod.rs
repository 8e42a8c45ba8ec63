mod fetching;
mod keying;
mod lookup;
mod outcome;
mod probes;
mod reader;
mod receive;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

pub use self::lookup::{LookupFn, SecretLookup, TenantSecrets};
pub use self::outcome::{Reception, Refusal};
use self::probes::SecretTaker;
use self::reader::Reader;
use crate::Pattern;
use crate::verify::headers::storable_header;
use crate::verify::json::Picker;
use crate::{
    ConfigError, Field, KeyResolver, Order, Provider, ReplayWindow, Secret, SourceName, Tenant,
    Verifier,
};

/// One place that webhooks come from: a name, a provider's rules, and the secrets.
#[derive(Clone)]
pub struct Source {
    reader: Reader,
    secrets: Secrets,
    max_body: usize,
    retention: Option<Duration>,
    public_url: Option<Arc<str>>,
    verify_token: Option<Secret>,
    key_resolver: Option<Arc<dyn KeyResolver>>,
    answers_probes: bool,
    secret_taker: Option<Arc<SecretTaker>>,
    requirements: Vec<(Field, Vec<String>)>,
}

#[derive(Clone)]
enum Secrets {
    Fixed(Verifier, Tenant),
    LookedUp(Arc<dyn SecretLookup>, ReplayWindow),
}

impl Source {
    /// A source whose secrets are known in advance.
    pub fn new(name: &str, verifier: Verifier) -> Result<Self, ConfigError> {
        let provider = verifier.provider().clone();
        Self::with_secrets(name, provider, Secrets::Fixed(verifier, Tenant::default()))
    }

    /// A source that looks up the tenant and its secrets for each request.
    pub fn with_lookup(
        name: &str,
        provider: Provider,
        lookup: impl SecretLookup,
    ) -> Result<Self, ConfigError> {
        let secrets = Secrets::LookedUp(Arc::new(lookup), provider.window());
        Self::with_secrets(name, provider, secrets)
    }

    fn with_secrets(name: &str, provider: Provider, secrets: Secrets) -> Result<Self, ConfigError> {
        // Handlers trust that source's events, so no request may add to them.
        if name == SourceName::NOTICES {
            return Err(ConfigError::new(format!(
                "the source name {name} is reserved for the library's own notices"
            )));
        }
        Ok(Self {
            max_body: provider.max_body(),
            retention: None,
            answers_probes: provider.sends_probes(),
            requirements: Vec::new(),
            secret_taker: None,
            reader: Reader::new(SourceName::plain(name)?, provider),
            secrets,
            public_url: None,
            verify_token: None,
            key_resolver: None,
        })
    }

    /// Files every event under this tenant. With a lookup, the lookup names the tenant instead.
    #[must_use]
    pub fn tenant(mut self, tenant: Tenant) -> Self {
        if let Secrets::Fixed(_, fixed) = &mut self.secrets {
            *fixed = tenant;
        }
        self
    }

    /// Replaces the provider's default replay window.
    #[must_use]
    pub fn window(mut self, window: ReplayWindow) -> Self {
        self.secrets = match self.secrets {
            Secrets::Fixed(verifier, tenant) => Secrets::Fixed(verifier.window(window), tenant),
            Secrets::LookedUp(lookup, _) => Secrets::LookedUp(lookup, window),
        };
        self
    }

    /// Replaces the provider's default limit on a body, in bytes.
    #[must_use]
    pub fn max_body(mut self, bytes: usize) -> Self {
        self.max_body = bytes;
        self
    }

    /// Replaces the provider's default for how long a finished event is known as a duplicate.
    #[must_use]
    pub fn retention(mut self, retention: Duration) -> Self {
        self.retention = Some(retention);
        self
    }

    /// Takes the event's id from this header, and from the provider's usual place without it.
    ///
    /// The signature seldom covers such a header, so it absorbs retries but not deliberate
    /// replays within the window. A batch provider is refused: its events would share the id.
    pub fn id_header(mut self, name: &str) -> Result<Self, ConfigError> {
        let header = Field::header(self.storable_header(name)?);
        self.reader.identify_by(header)?;
        Ok(self)
    }

    /// Deduplicates on these fields together. An event that lacks one of them is known by its
    /// bytes instead, so that it is never taken for another. That is stricter than a provider's
    /// [`key_parts`](crate::ProviderBuilder::key_parts), which this replaces.
    pub fn key_from(
        mut self,
        fields: impl IntoIterator<Item = Field>,
    ) -> Result<Self, ConfigError> {
        self.reader.key_from(fields.into_iter().collect())?;
        Ok(self)
    }

    /// Deduplicates on the event's bytes, whatever its id.
    pub fn key_from_payload(self) -> Result<Self, ConfigError> {
        self.key_from([])
    }

    /// With `false`, every request is a new event, a retry included. That suits a sender whose
    /// events have no id and can have the same bytes. Each request needs an id of its own, as the
    /// receivers give it. The default is `true`, except for Dropbox.
    #[must_use]
    pub fn deduplicate(mut self, is_on: bool) -> Self {
        self.reader.deduplicate(is_on);
        self
    }

    /// Answers a `HEAD`, or a `GET` with no signature, with an empty 200, and stores nothing. Some
    /// senders test a URL so before they save it. It is the default for those known to.
    #[must_use]
    pub fn answer_probes(mut self, is_on: bool) -> Self {
        self.answers_probes = is_on;
        self
    }

    /// Refuses an authentic request unless this field has one of these values. A provider that signs
    /// for all its customers with one key, as Wise does, cannot be received without it.
    pub fn require(
        mut self,
        field: Field,
        values: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<Self, ConfigError> {
        let values = Vec::from_iter(values.into_iter().map(Into::into));
        field.register(&mut Picker::default())?;
        if self.provider().is_batched() {
            return Err(ConfigError::new(
                "a batch has one answer, so no part of it can be refused",
            ));
        }
        if values.is_empty() || values.iter().any(String::is_empty) {
            return Err(ConfigError::new(format!(
                "{field} needs at least one value, and no blank"
            )));
        }
        self.requirements.push((field, values));
        Ok(self)
    }

    /// Stores these headers with each event, besides those that the provider lists. Headers that
    /// hold credentials or signatures are refused.
    pub fn keep_headers(
        mut self,
        names: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Self, ConfigError> {
        for name in names {
            self.reader.keep_header(self.storable_header(name.as_ref())?);
        }
        Ok(self)
    }

    /// Runs each object's events one at a time, and tells old versions from new ones. If the
    /// provider's events have types, the order must name its own with [`Order::types`].
    pub fn order(mut self, order: Order) -> Result<Self, ConfigError> {
        self.reader.order_by(order)?;
        Ok(self)
    }

    /// The URL that the provider calls, exactly as it was registered there. Providers that sign
    /// the URL need it, because a proxy changes what arrives.
    pub fn public_url(mut self, url: &str) -> Result<Self, ConfigError> {
        let url = url.trim();
        let rest = url.strip_prefix("https://").or_else(|| url.strip_prefix("http://"));
        let has_host = rest.is_some_and(|rest| rest.starts_with(|c| !"/?#:".contains(c)));
        if !has_host || url.contains(|c: char| c.is_whitespace() || c.is_control()) {
            // The URL is not quoted, because it may hold a password.
            return Err(ConfigError::new(
                "public_url must be a whole URL with no spaces, such as https://example.com/in/sms",
            ));
        }
        self.public_url = Some(url.into());
        Ok(self)
    }

    /// The token that Meta's handshake must carry. It is one that you chose, not the app secret.
    #[must_use]
    pub fn verify_token(mut self, token: Secret) -> Self {
        self.verify_token = Some(token);
        self
    }

    /// Checks that the source has all that its provider needs. Receivers call it when built.
    pub fn validate(&self) -> Result<(), ConfigError> {
        self.validate_trust()?;
        if self.provider().signs_url() && self.public_url.is_none() {
            return Err(ConfigError::new(format!(
                "{} signs the URL that it calls, so the source {} needs public_url",
                self.provider().name(),
                self.name()
            )));
        }
        let is_tied = self.requirements.iter().any(|(field, _)| field.headers().is_empty());
        if self.provider().0.shared_key_test.is_some() && !is_tied {
            return Err(ConfigError::new(format!(
                "{} signs for all its customers alike, so the source {} must require a field of the \
                 body that is yours alone, such as the id of your subscription",
                self.provider().name(),
                self.name()
            )));
        }
        match &self.verify_token {
            Some(_) if self.provider().0.challenge.is_none() => Err(ConfigError::new(format!(
                "{} sends no verify token, so the source {} must not have one",
                self.provider().name(),
                self.name()
            ))),
            Some(token) if token.expose().is_empty() => {
                Err(ConfigError::new("the verify token is blank"))
            }
            _ => Ok(()),
        }
    }

    /// The source's name.
    pub fn name(&self) -> &SourceName {
        self.reader.source()
    }

    /// The provider whose rules apply.
    pub fn provider(&self) -> &Provider {
        self.reader.provider()
    }

    /// The limit on a body, in bytes.
    pub fn get_max_body(&self) -> usize {
        self.max_body
    }

    /// How long a finished event is known as a duplicate.
    pub fn get_retention(&self) -> Duration {
        self.retention.unwrap_or(self.provider().retention())
    }

    /// The retention, if one was set.
    #[doc(hidden)]
    pub fn chosen_retention(&self) -> Option<Duration> {
        self.retention
    }

    /// Whether its keys outlast its events. They do where a captured request never expires, or not
    /// before its key would, and no other event can have that key.
    pub fn keeps_keys(&self) -> bool {
        let provider = self.provider();
        let window = match &self.secrets {
            Secrets::Fixed(verifier, _) => verifier.get_window(),
            Secrets::LookedUp(_, window) => *window,
        };
        let expires = provider.coverage().time() && window.tolerance() < provider.retention();
        !expires && self.reader.has_exact_keys()
    }

    /// Whether the source orders its events.
    pub fn is_ordered(&self) -> bool {
        self.reader.is_ordered()
    }

    /// The types that it orders.
    #[doc(hidden)]
    pub fn ordered_types(&self) -> &[Pattern] {
        self.reader.ordered_types()
    }

    fn storable_header(&self, name: &str) -> Result<String, ConfigError> {
        storable_header(name, self.provider().secret_headers())
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Source")
            .field("name", self.name())
            .field("provider", self.provider())
            .finish_non_exhaustive()
    }
}
