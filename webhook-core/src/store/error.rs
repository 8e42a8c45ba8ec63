use std::sync::Arc;

use crate::BoxError;

/// A store could not do what was asked. Its text includes the cause, which clones share.
#[derive(Debug, Clone)]
pub struct StoreError {
    kind: StoreErrorKind,
    may_have_happened: bool,
    cause: Arc<dyn std::error::Error + Send + Sync>,
}

impl std::fmt::Display for StoreError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", self.kind, self.cause)
    }
}

impl std::error::Error for StoreError {
    /// Skips the cause itself, which a printed chain would otherwise show twice.
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.cause.source()
    }
}

/// What a caller can do about a [`StoreError`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum StoreErrorKind {
    /// It is down, busy or too slow. Try again.
    Unavailable,
    /// It has no room. Try again once some is made.
    Full,
    /// It refused the data. The other records of a batch may succeed without this one.
    Refused,
    /// Another transaction holds one of the records. Try again; the others of a batch need not wait.
    Locked,
    /// Its address, credentials or schema are wrong, or it was used in a way that cannot work.
    Misconfigured,
}

impl std::fmt::Display for StoreErrorKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Unavailable => "the store is unavailable",
            Self::Full => "the store is full",
            Self::Refused => "the store refused the data",
            Self::Locked => "another transaction holds the record",
            Self::Misconfigured => "the store is not set up for this",
        })
    }
}

impl StoreError {
    /// The call changed nothing. The cause must not quote a payload or a credential, not even in
    /// its `Debug` output.
    pub fn not_done(kind: StoreErrorKind, cause: impl Into<BoxError>) -> Self {
        Self { kind, may_have_happened: false, cause: cause.into().into() }
    }

    /// The call may have taken effect: its reply was lost, say.
    pub fn in_doubt(kind: StoreErrorKind, cause: impl Into<BoxError>) -> Self {
        Self { may_have_happened: true, ..Self::not_done(kind, cause) }
    }

    /// The class of the error.
    pub fn kind(&self) -> StoreErrorKind {
        self.kind
    }

    /// The error that the store gave as the cause.
    pub fn inner(&self) -> &(dyn std::error::Error + Send + Sync + 'static) {
        &*self.cause
    }

    /// Whether the write may have taken effect all the same.
    pub fn may_have_happened(&self) -> bool {
        self.may_have_happened
    }
}
