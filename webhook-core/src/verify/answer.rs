use std::fmt;

use bytes::Bytes;

/// An HTTP answer that a provider expects, in terms of no web framework.
#[derive(Clone, PartialEq, Eq)]
pub struct Answer {
    status: u16,
    content_type: Option<&'static str>,
    body: Bytes,
    for_operator: Option<String>,
    is_for_anyone: bool,
}

impl Answer {
    /// An answer with this status and no body.
    pub const fn empty(status: u16) -> Self {
        let body = Bytes::new();
        Self { status, content_type: None, body, for_operator: None, is_for_anyone: false }
    }

    /// An answer with a body.
    pub fn new(status: u16, content_type: &'static str, body: impl Into<Bytes>) -> Self {
        Self { content_type: Some(content_type), body: body.into(), ..Self::empty(status) }
    }

    /// Adds what an operator must be told about the request. Receivers log it, and never send it.
    #[must_use]
    pub fn telling_operator(self, message: impl Into<String>) -> Self {
        Self { for_operator: Some(message.into()), ..self }
    }

    /// What an operator must be told about the request.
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
