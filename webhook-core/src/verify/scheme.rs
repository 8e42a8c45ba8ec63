use std::borrow::Cow;
use std::time::{Duration, SystemTime};

use crate::{Answer, Fetch, Request, Secret, SecretError, Signer};

/// A signing rule. It turns secrets into keys once, so that each check is cheap.
///
/// No secret that it is given is blank. It gets at least one, unless its [`Trust`] takes none.
pub trait Scheme: Send + Sync + 'static {
    /// Prepares to check requests against any of these secrets.
    fn checker(&self, secrets: &[Secret]) -> Result<Box<dyn Checker>, SecretError>;

    /// Prepares to sign with these secrets. A rule with room for one signature uses the first.
    fn signer(&self, secrets: &[Secret]) -> Result<Box<dyn Signer>, SecretError>;

    /// Looks at a request with no secret. It adds each missing or malformed header to `problems`,
    /// and returns the time that the request claims. The default finds nothing.
    fn examine(
        &self,
        _request: &Request<'_>,
        _problems: &mut Vec<VerifyError>,
    ) -> Option<SystemTime> {
        None
    }

    /// Where the key that checks a request comes from. By default it is one of the secrets.
    fn trust(&self) -> Trust {
        Trust::Secret
    }
}

/// Where a [`Scheme`] finds the key that checks a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Trust {
    /// It is a secret or a public key that the receiver was given.
    Secret,
    /// It is fetched from the provider.
    Fetched,
    /// It is fetched from the provider, with the receiver's secret as the credential.
    FetchedWithSecret,
    /// It comes with the request, in a chain of certificates that ends at a known root.
    Chained,
}

impl Trust {
    /// Whether a verifier needs a secret. If it does not, it takes none.
    pub fn needs_secret(self) -> bool {
        matches!(self, Self::Secret | Self::FetchedWithSecret)
    }

    /// Whether a source needs a [`KeyResolver`](crate::KeyResolver).
    pub fn is_fetched(self) -> bool {
        matches!(self, Self::Fetched | Self::FetchedWithSecret)
    }
}

/// A [`Scheme`] with its keys, ready to check signatures.
pub trait Checker: Send + Sync + 'static {
    /// Checks the signature in constant time, against the secrets that are live at `now`.
    /// The caller applies the replay window afterwards.
    fn check(&self, request: &Request<'_>, now: SystemTime) -> Result<Authentic, VerifyError>;

    /// The answer to a request that only tests the endpoint. It is asked only after the request
    /// has passed [`Checker::check`] and the replay window. The default knows no handshake.
    fn handshake(&self, _request: &Request<'_>, _authentic: Authentic) -> Option<Answer> {
        None
    }

    /// The call that gets the key for this request, which is not yet verified. [`Checker::check`]
    /// finds its answer in [`Request::fetched_key`]. The default needs none.
    fn key_fetch(
        &self,
        _request: &Request<'_>,
        _now: SystemTime,
    ) -> Result<Option<Fetch>, VerifyError> {
        Ok(None)
    }

    /// The call that a verified handshake asks for. The default knows none.
    fn confirmation(&self, _request: &Request<'_>) -> Option<Fetch> {
        None
    }
}

/// A [`Checker`]'s word that a signature matched.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Authentic {
    pub(crate) signed_at: Option<SystemTime>,
    secret: usize,
}

impl Authentic {
    /// The signature matched, and covered this time if any.
    pub fn new(signed_at: Option<SystemTime>) -> Self {
        Self { signed_at, secret: 0 }
    }

    /// Says which of the secrets matched, counting from 0.
    #[must_use]
    pub fn by_secret(self, index: usize) -> Self {
        Self { secret: index, ..self }
    }

    /// Which of the secrets matched, counting from 0.
    pub fn secret_index(&self) -> usize {
        self.secret
    }
}

/// Why a request did not verify. It is for logs and terminals: senders get a bare 401.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum VerifyError {
    /// A header or field that the check needs is absent.
    #[error("{0} is missing")]
    MissingHeader(Cow<'static, str>),
    /// A header or field that the check needs cannot be read.
    #[error("{name} is malformed: {cause}")]
    MalformedHeader {
        /// The header or field.
        name: Cow<'static, str>,
        /// What is wrong with it.
        cause: &'static str,
    },
    /// No signature matches a live secret.
    #[error("no signature matches a live secret")]
    BadSignature,
    /// The key that the request names or brings cannot be shown to be the provider's.
    #[error("the signing key is not trusted: {0}")]
    UntrustedKey(Cow<'static, str>),
    /// The provider signs for all its customers alike, and this request names another of them.
    #[error("the request is for another receiver: its {0} is not the expected one")]
    OtherReceiver(&'static str),
    /// The signature is good, but its time is too far in the past.
    #[error("signed {} s ago, outside the replay window", age.as_secs())]
    TooOld {
        /// How long ago it was signed.
        age: Duration,
    },
    /// The signature is good, but its time is too far in the future.
    #[error("signed {} s in the future, outside the replay window", ahead.as_secs())]
    TooNew {
        /// How far ahead its time is.
        ahead: Duration,
    },
}

impl VerifyError {
    /// A fixed word for the reason, fit for a metric's label.
    pub fn code(&self) -> &'static str {
        match self {
            Self::MissingHeader(_) => "missing_header",
            Self::MalformedHeader { .. } => "malformed_header",
            Self::BadSignature | Self::UntrustedKey(_) => "bad_signature",
            Self::OtherReceiver(_) => "unknown_sender",
            Self::TooOld { .. } => "too_old",
            Self::TooNew { .. } => "too_new",
        }
    }
}
