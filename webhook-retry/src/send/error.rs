use webhook_core::store::{IdTaken, StoreError};
use webhook_core::{ConfigError, EndpointId, Tenant};

/// Why an event was not published, or an endpoint not read or changed.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum SendError {
    /// A URL, header, id or name is not allowed, or there would be too many of something.
    #[error(transparent)]
    Invalid(#[from] InvalidInput),
    /// The id was already published with another type. Nothing was published.
    #[error(transparent)]
    IdTaken(IdTaken),
    /// The payload is over the limit.
    #[error("the payload is over the limit of {limit} bytes")]
    TooLarge {
        /// The limit, in bytes.
        limit: usize,
    },
    /// There is no such endpoint, or it is another tenant's.
    #[error("there is no such endpoint")]
    NotFound,
    /// The endpoint must be enabled first.
    #[error("the endpoint is disabled; enable it first")]
    Disabled,
    /// The endpoint has no delivery of this event.
    #[error("the endpoint has no delivery of this event")]
    NoDelivery,
    /// An operator has [locked](crate::Endpoints::lock) the endpoint.
    #[error(
        "the operators of this service have disabled the endpoint, and only they can enable it"
    )]
    Locked,
    /// This other endpoint of the tenant has the uid.
    #[error("the endpoint {0} has this uid already")]
    UidTaken(EndpointId),
    /// This other tenant has the uid.
    #[error("the tenant {0} has this uid already")]
    TenantUidTaken(Tenant),
    /// The endpoint no longer has the [revision](crate::EndpointChange::if_revision) that was expected.
    #[error("the endpoint has been changed since it was read")]
    Changed,
    /// Others kept changing the same record meanwhile.
    #[error("it is being changed by someone else; try again")]
    Contended,
    /// The endpoint's secrets cannot be opened with the sealing keys at hand.
    #[error("the endpoint's secrets cannot be opened: {0}")]
    Sealed(&'static str),
    /// Nothing was written, because this process has no sealing key, or not the store's.
    #[error("secrets cannot be sealed: {0}")]
    CannotSeal(&'static str),
    /// The store failed.
    #[error(transparent)]
    Store(StoreError),
}

impl From<ConfigError> for SendError {
    fn from(cause: ConfigError) -> Self {
        Self::Invalid(cause.into())
    }
}

impl From<StoreError> for SendError {
    fn from(error: StoreError) -> Self {
        match error.inner().downcast_ref::<IdTaken>() {
            Some(taken) => Self::IdTaken(taken.clone()),
            None => Self::Store(error),
        }
    }
}

/// What is not allowed, and where, so that a form can show the cause beside its field.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
#[non_exhaustive]
pub struct InvalidInput {
    /// The endpoint's field that must change, if the fault lies in one.
    pub field: Option<EndpointField>,
    /// What is wrong.
    pub cause: ConfigError,
}

impl From<ConfigError> for InvalidInput {
    fn from(cause: ConfigError) -> Self {
        Self { field: None, cause }
    }
}

/// Something that an endpoint's owner sets.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum EndpointField {
    /// Where its calls go.
    Url,
    /// Whose it is.
    Tenant,
    /// The types that it subscribes to.
    EventTypes,
    /// Its custom headers.
    Headers,
    /// The most calls a second that it gets.
    RateLimit,
    /// What its owner says about it.
    Description,
    /// Its owner's names and values.
    Metadata,
    /// The channels that it subscribes to.
    Channels,
    /// Its owner's own name for it.
    Uid,
    /// A signing secret that its owner brings along.
    Secret,
}

impl EndpointField {
    /// The field's name in the admin API and in the dashboard's form.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Url => "url",
            Self::Tenant => "tenant",
            Self::EventTypes => "event_types",
            Self::Headers => "headers",
            Self::RateLimit => "rate_limit",
            Self::Description => "description",
            Self::Metadata => "metadata",
            Self::Channels => "channels",
            Self::Uid => "uid",
            Self::Secret => "secret",
        }
    }

    /// Lays the fault on this field.
    pub fn invalid(self, cause: ConfigError) -> InvalidInput {
        InvalidInput { field: Some(self), cause }
    }
}
