#![doc = include_str!("README.md")]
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
