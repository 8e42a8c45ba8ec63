//! Sources, and the events that they take from verified requests.

pub(crate) mod arrival;
pub(crate) mod event;
pub(crate) mod fingerprint;
pub(crate) mod follow_up;
pub(crate) mod handler;
pub(crate) mod identity;
pub(crate) mod kept_headers;
pub(crate) mod order;
pub(crate) mod pattern;
pub(crate) mod payload;
pub(crate) mod refusal_reason;
pub(crate) mod source;
pub(crate) mod source_health;
