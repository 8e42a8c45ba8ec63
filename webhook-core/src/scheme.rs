use std::borrow::Cow;
use std::fmt;
use std::time::{Duration, SystemTime};

use crate::{Answer, Request, Secret, SecretError};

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

/// A [`Scheme`] with its keys, ready to sign.
pub trait Signer: Send + Sync + 'static {
    /// Signs with the secrets that are live at the message's time.
    fn sign(&self, message: &Message<'_>) -> Result<Signed, SignError>;
}

/// What a [`Signer`] signs.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Message<'a> {
    /// The event's id, for rules that send it in a header.
    pub id: &'a str,
    /// The time of this attempt.
    pub time: SystemTime,
    /// The payload.
    pub body: &'a [u8],
    /// The full URL that will be called, for rules that sign it.
    pub url: Option<&'a str>,
}

impl<'a> Message<'a> {
    /// A message with no URL.
    pub fn new(id: &'a str, time: SystemTime, body: &'a [u8]) -> Self {
        Self { id, time, body, url: None }
    }
}

impl fmt::Debug for Message<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Message").field("id", &self.id).finish_non_exhaustive()
    }
}

/// What to send so that a [`Message`] verifies.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Signed {
    /// The headers to add.
    pub headers: Vec<(String, String)>,
    /// The body to send instead of the message's, where the signature lives in the body.
    pub body: Option<Vec<u8>>,
    /// The URL to call instead of the message's, where it must carry the body's digest.
    pub url: Option<String>,
}

impl Signed {
    /// A signature that lives in these headers.
    pub fn new(headers: Vec<(String, String)>) -> Self {
        Self { headers, body: None, url: None }
    }
}

impl fmt::Debug for Signed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.headers.iter().map(|(name, _)| name).collect();
        f.debug_struct("Signed").field("headers", &names).finish_non_exhaustive()
    }
}

/// A message that cannot be signed. The text names the cause.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SignError(String);

impl SignError {
    /// An error that says what is wrong, without quoting a secret or the payload.
    pub fn new(cause: impl Into<String>) -> Self {
        Self(cause.into())
    }
}
