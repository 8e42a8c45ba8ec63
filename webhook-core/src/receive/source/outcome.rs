use crate::{Answer, Arrival, BoxError, VerifyError};

/// What an authentic request turned out to be.
#[derive(Debug)]
pub enum Reception {
    /// Events to store or handle: one, or any number from a provider that sends batches.
    Events(Vec<Arrival>),
    /// The provider is testing the endpoint. Send this answer and store nothing.
    Handshake(Answer),
}

/// Why a source refused a request.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// The provider does not use this method.
    #[error("the provider does not use this method")]
    Method,
    /// The provider does not send this media type.
    #[error("the provider does not send this media type")]
    MediaType,
    /// The body is compressed.
    #[error("a compressed body is not supported; send it with no Content-Encoding")]
    Encoding,
    /// The body is over the source's limit.
    #[error("the body is over the limit of {limit} bytes")]
    TooLarge {
        /// The limit, in bytes.
        limit: usize,
    },
    /// The signature or its time was refused.
    #[error(transparent)]
    Unverified(#[from] VerifyError),
    /// The [`SecretLookup`](crate::SecretLookup) knows no secrets for this request.
    #[error("no secrets are known for this request")]
    UnknownSender,
    /// The signature is good, but a field lacks the value that the source requires.
    #[error("the event is authentic, but a field lacks the value that the source requires")]
    NotOurs,
    /// The [`SecretLookup`](crate::SecretLookup) failed, or gave secrets that cannot be used.
    #[error("the secrets could not be looked up: {0}")]
    LookupFailed(BoxError),
    /// The [`KeyResolver`](crate::KeyResolver) failed.
    #[error("a call to the provider failed: {0}")]
    FetchFailed(BoxError),
}

impl Refusal {
    /// The HTTP status to answer with.
    pub fn status(&self) -> u16 {
        match self {
            Self::Method => 405,
            Self::MediaType | Self::Encoding => 415,
            Self::TooLarge { .. } => 413,
            Self::Unverified(_) | Self::UnknownSender | Self::NotOurs => 401,
            Self::LookupFailed(_) | Self::FetchFailed(_) => 503,
        }
    }
}
