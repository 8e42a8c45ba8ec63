//! Receive and send webhooks safely.
//!
//! With no features this crate only signs and verifies, and needs no runtime:
//!
//! ```
//! use std::time::SystemTime;
//! use webhook_kit::{BoxError, Request, Secret, providers};
//!
//! fn check(headers: Vec<(String, String)>, body: &[u8]) -> Result<(), BoxError> {
//!     let stripe = providers::stripe([Secret::from_env("STRIPE_SECRET")?])?;
//!     stripe.verify(&Request::new(&headers, body), SystemTime::now())?;
//!     Ok(())
//! }
//! ```
//!
//! | To | Start with | Features |
//! | --- | --- | --- |
//! | Verify a request | [`providers`], or [`HmacScheme`] for any other sender | None; `asymmetric` for Ed25519 and ECDSA |
//! | Acknowledge at once, and handle later | [`Source`], `Receiver`, `Worker` | `receive`, and `postgres` or `sqlite` |
//! | Deduplicate in front of your own handler | [`Source`], `WebhookLayer`, `Inline` | `receive`, and any store |
//! | Make an effect happen once | `once` | `retry`, and any store |
//! | Send webhooks | `Endpoints`, `Publisher`, `Dispatcher`, `HttpTransport` | `send`, and `postgres` or `sqlite` |
//! | Show operators or customers the history | `Dashboard`, `AdminApi` | `admin` |
//! | Prune old records | `Housekeeper` | `retry` |
//! | Test your handlers | `testkit` | `testkit` |
//! | Write a store | [`store`] | None |
//!
//! The stores are `PostgresStore`, `SqliteStore` and `RedisStore`, each behind the feature of its
//! name. `receive`, `send` and `admin` include `retry`. The manual is in the package's `docs`
//! folder.
#![cfg_attr(docsrs, feature(doc_cfg))]

#[cfg(all(doctest, feature = "admin", feature = "receive", feature = "send", feature = "testkit"))]
#[cfg(all(feature = "postgres", feature = "redis", feature = "sqlite"))]
mod manual;

pub use webhook_core::*;
pub use webhook_verify::*;

// These are named one by one, because only then does the compiler say which feature is missing.
#[cfg(any(feature = "receive", feature = "send"))]
pub use webhook_http::HttpAnswer;
#[cfg(feature = "admin")]
pub use webhook_http::{
    Access, AdminApi, AdminStore, Authorizer, Backend, BearerToken, DangerouslyAllowEveryone,
    Dashboard, axum,
};
#[cfg(feature = "send")]
pub use webhook_http::{Forwarder, HttpTransport, HttpTransportBuilder};
#[cfg(feature = "receive")]
pub use webhook_http::{
    Inline, IntoAnswer, Limits, Receiver, ReceiverBuilder, WebhookLayer, WebhookService,
};
#[cfg(any(feature = "admin", feature = "receive", feature = "send"))]
pub use webhook_http::{http, http_body_util};
#[cfg(feature = "retry")]
pub use webhook_retry::{
    AddressPolicy, ClaimOutcome, ClaimPolicy, Dispatcher, EndpointChange, EndpointField, Endpoints,
    Housekeeper, Intake, InvalidInput, NewEndpoint, Publisher, RunError, SealingKeys, SendError,
    TransactionalHandler, Worker, once,
};
#[cfg(feature = "postgres")]
pub use webhook_store_postgres::{PostgresStore, PostgresStoreBuilder, sqlx};
#[cfg(feature = "redis")]
pub use webhook_store_redis::{RedisStore, RedisStoreBuilder};
#[cfg(all(feature = "sqlite", not(feature = "postgres")))]
pub use webhook_store_sqlite::sqlx;
#[cfg(feature = "sqlite")]
pub use webhook_store_sqlite::{SqliteStore, SqliteStoreBuilder};
#[cfg(feature = "testkit")]
pub use webhook_testkit as testkit;
