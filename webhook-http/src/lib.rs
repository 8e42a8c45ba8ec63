//! The HTTP side of webhook-kit: tower services that receive, and clients that send.
//!
//! | Feature | Adds |
//! | --- | --- |
//! | `receive` | `Receiver` for durable mode, `Inline` and `WebhookLayer` for inline mode, `Limits` |
//! | `send` | `HttpTransport` for a dispatcher, and `Forwarder` |
//! | `admin` | `AdminApi` and `Dashboard`, behind an `Authorizer` |
//!
//! The crates whose types appear in signatures are re-exported.

#![cfg_attr(docsrs, feature(doc_cfg))]

#[cfg(feature = "admin")]
mod admin;
#[cfg(any(feature = "receive", feature = "send"))]
mod answer;
#[cfg(feature = "receive")]
mod receive;
#[cfg(feature = "send")]
mod send;

#[cfg(feature = "admin")]
pub use axum;
pub use {http, http_body_util};

#[cfg(feature = "admin")]
pub use admin::*;
#[cfg(any(feature = "receive", feature = "send"))]
pub use answer::HttpAnswer;
#[cfg(feature = "receive")]
pub use receive::*;
#[cfg(feature = "send")]
pub use send::*;
