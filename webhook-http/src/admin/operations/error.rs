//! Why an operation failed, in classes that each face answers in its own way.

use webhook_core::store::{EventState, StoreError};
use webhook_retry::{InvalidInput, SendError};

pub(super) type Result<T> = std::result::Result<T, OperationError>;

/// The texts are for showing to the caller. No code may branch on them.
pub(crate) enum OperationError {
    Forbidden(&'static str),
    /// The record does not exist, or is another tenant's.
    NotFound(&'static str),
    /// An operator has disabled the endpoint, and kept it from its owner.
    Locked,
    Invalid(InvalidInput),
    TooLarge(SendError),
    /// The record's state rules it out.
    Conflict(String),
    /// Another tenant, or another endpoint of the tenant, has the uid.
    UidTaken(String),
    /// The event can be replayed, but only by a request that names this state, which it is in.
    OtherState(EventState),
    /// The idempotency key was used for another request.
    KeyReused,
    /// This process lacks the sealing key that the store needs.
    Sealing(SendError),
    Store(StoreError),
}

impl From<StoreError> for OperationError {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

impl From<SendError> for OperationError {
    fn from(error: SendError) -> Self {
        match error {
            SendError::NotFound => Self::NotFound("there is no such endpoint"),
            SendError::NoDelivery => Self::NotFound("the endpoint has no delivery of this event"),
            SendError::UidTaken(_) | SendError::TenantUidTaken(_) => {
                Self::UidTaken(error.to_string())
            }
            SendError::Locked => Self::Locked,
            SendError::Invalid(input) => Self::Invalid(input),
            SendError::TooLarge { .. } => Self::TooLarge(error),
            SendError::Sealed(_) | SendError::CannotSeal(_) => Self::Sealing(error),
            SendError::Store(error) => Self::Store(error),
            _ => Self::Conflict(error.to_string()),
        }
    }
}
