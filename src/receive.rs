//! The parts of receiving that few programs name. Start with [`Source`](crate::Source).

pub use webhook_core::{
    Arrival, Envelope, Failure, FollowUps, InvalidKey, JsonError, KeptHeaders, LookupFn, Pattern,
    Position, Refusal, RefusalReason, SecretId, SourceHealth, Streak, Text, TraceParent, Version,
};
#[cfg(feature = "receive")]
pub use webhook_http::{IntoAnswer, ReceiverBuilder, WebhookService, refuse_unknown_source};
#[cfg(feature = "retry")]
pub use webhook_retry::{
    ClaimOutcome, SourceReport, TransactionalHandler, TypedTransactionalHandler,
};
