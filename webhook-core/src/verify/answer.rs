use std::fmt;

use bytes::Bytes;

use crate::Secret;

/// An HTTP answer that a provider expects, in terms of no web framework.
#[derive(Clone, PartialEq, Eq)]
pub struct Answer {
    status: u16,
    content_type: Option<&'static str>,
    body: Bytes,
    for_operator: Option<String>,
    offered_secret: Option<String>,
    is_for_anyone: bool,
}

impl Answer {
    /// An answer with this status and no body.
    pub const fn empty(status: u16) -> Self {
        let body = Bytes::new();
        let (for_operator, offered_secret) = (None, None);
        Self {
            status,
            content_type: None,
            body,
            for_operator,
            offered_secret,
            is_for_anyone: false,
        }
    }

    /// An answer with a body.
    pub fn new(status: u16, content_type: &'static str, body: impl Into<Bytes>) -> Self {
        Self { content_type: Some(content_type), body: body.into(), ..Self::empty(status) }
    }

    /// Adds a secret that the request brought, which goes to
    /// [`Source::on_offered_secret`](crate::Source::on_offered_secret) and nowhere else.
    #[must_use]
    pub fn offering_secret(self, secret: impl Into<String>) -> Self {
        Self { offered_secret: Some(secret.into()), ..self }
    }

    /// Takes the offered secret out, and leaves what `hand_over` says of it for the operator.
    pub(crate) fn without_secret(mut self, hand_over: impl FnOnce(Secret) -> String) -> Self {
        self.for_operator = self.offered_secret.take().map(Secret::new).map(hand_over);
        self
    }

    /// What an operator must be told about the request. Receivers log it, and never send it.
    pub fn for_operator(&self) -> Option<&str> {
        self.for_operator.as_deref()
    }

    /// Whether it answers an unsigned probe. Anyone can get such an answer, so it does not show
    /// that the source works.
    pub fn is_for_anyone(&self) -> bool {
        self.is_for_anyone
    }

    pub(crate) fn for_anyone(self) -> Self {
        Self { is_for_anyone: true, ..self }
    }

    /// The status code.
    pub fn status(&self) -> u16 {
        self.status
    }

    /// The body's media type.
    pub fn content_type(&self) -> Option<&'static str> {
        self.content_type
    }

    /// The body.
    pub fn body(&self) -> &Bytes {
        &self.body
    }
}

// A handshake's body can hold a MAC.
impl fmt::Debug for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Answer").field("status", &self.status).finish_non_exhaustive()
    }
}
