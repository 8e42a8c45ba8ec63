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
#[cfg(feature = "receive")]
mod receive;
#[cfg(any(feature = "receive", feature = "send"))]
mod reply;
#[cfg(feature = "send")]
mod send;

#[cfg(feature = "admin")]
pub use axum;
pub use {http, http_body_util};

#[cfg(feature = "admin")]
pub use admin::*;
#[cfg(feature = "receive")]
pub use receive::*;
#[cfg(any(feature = "receive", feature = "send"))]
pub use reply::HttpReply;
#[cfg(feature = "send")]
pub use send::*;
