use std::borrow::Cow;
use std::time::{Duration, SystemTime};

use crate::{Answer, Request, Secret, SecretError, Signer};

/// A signing rule. It turns secrets into keys once, so that each check is cheap.
///
/// Both methods get at least one secret, and none that is blank.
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
            Self::BadSignature => "bad_signature",
            Self::TooOld { .. } => "too_old",
            Self::TooNew { .. } => "too_new",
        }
    }
}
