use std::fmt;
use std::time::SystemTime;

/// A [`Scheme`](crate::Scheme) with its keys, ready to sign.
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
