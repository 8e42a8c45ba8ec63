/// Which parts of a request a signature covers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Coverage {
    body: bool,
    id: bool,
    time: bool,
}

impl Coverage {
    /// Nothing: the request only shows that its sender knows the secret.
    pub const NOTHING: Self = Self { body: false, id: false, time: false };
    /// The body alone.
    pub const BODY: Self = Self { body: true, ..Self::NOTHING };
    /// The body, the event's id and a time.
    pub const ALL: Self = Self::BODY.and_id().and_time();

    /// These parts and the event's id.
    #[must_use]
    pub const fn and_id(self) -> Self {
        Self { id: true, ..self }
    }

    /// These parts and a time.
    #[must_use]
    pub const fn and_time(self) -> Self {
        Self { time: true, ..self }
    }

    /// Whether the whole body is signed.
    pub const fn body(self) -> bool {
        self.body
    }

    /// Whether the event's id is signed. An unsigned id absorbs the provider's own retries, but
    /// whoever captured a request can send it again under a new id.
    pub const fn id(self) -> bool {
        self.id
    }

    /// Whether a time is signed, so that the replay window applies.
    pub const fn time(self) -> bool {
        self.time
    }
}
