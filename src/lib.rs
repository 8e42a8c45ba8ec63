#![doc = include_str!("README.md")]
#![cfg_attr(docsrs, feature(doc_cfg))]

#[cfg(all(doctest, feature = "admin", feature = "receive", feature = "send", feature = "testkit"))]
#[cfg(all(feature = "postgres", feature = "redis", feature = "sqlite"))]
#[path = "manual.rs"]
mod snippets;

/// The manual, with a page for each task.
#[cfg(all(doc, not(doctest)))]
#[allow(rustdoc::broken_intra_doc_links, rustdoc::bare_urls, rustdoc::invalid_html_tags)]
pub mod manual {
    include!(concat!(env!("OUT_DIR"), "/manual.rs"));
}

#[cfg(feature = "admin")]
pub mod admin;
pub mod receive;
pub mod send;
pub mod store;
pub mod verify;
#[cfg(feature = "retry")]
mod webhooks;

pub use webhook_core::{
    Answer, BoxError, Bytes, Call, Checker, Clock, ConfigError, Delivery, DeliveryFailed,
    DeliveryPolicy, DeliveryState, EndpointDisabled, EndpointOutage, Event, EventDead, Field,
    FollowUp, HandlerError, Health, Key, Message, NewEvent, OnceError, Order, Provider,
    ProviderBuilder, Reception, Reply, Request, RequestId, RetryPolicy, Scheme, Secret,
    SecretLookup, Signer, Source, SourceName, Tenant, TenantSecrets, TraceContext, Transport,
    Verdict, Verified, Verifier, async_trait, time,
};
#[cfg(any(feature = "receive", feature = "send"))]
pub use webhook_http::HttpAnswer;
#[cfg(feature = "svix")]
pub use webhook_http::SvixApi;
#[cfg(feature = "admin")]
pub use webhook_http::{
    Access, AdminApi, Authorizer, BearerToken, DangerouslyAllowEveryone, Dashboard, LinkTerms,
    PortalAddress, PortalLinks, axum,
};
#[cfg(feature = "send")]
pub use webhook_http::{
    Forwarder, HttpKeyResolver, HttpKeyResolverBuilder, HttpTransport, HttpTransportBuilder,
};
#[cfg(feature = "receive")]
pub use webhook_http::{Inline, Limits, Receiver, WebhookLayer};
#[cfg(any(feature = "admin", feature = "receive", feature = "send"))]
pub use webhook_http::{http, http_body_util};
#[cfg(feature = "retry")]
pub use webhook_retry::{
    AddressPolicy, ClaimPolicy, Dispatcher, Endpoints, EventDefinition, Housekeeper, Intake,
    NewEndpoint, Publisher, RunError, SealingKeys, SendError, Worker, describe_metrics,
    follow_up_in, once, trace, try_once,
};
#[cfg(feature = "postgres")]
pub use webhook_store_postgres::{PostgresStore, sqlx};
#[cfg(feature = "redis")]
pub use webhook_store_redis::RedisStore;
#[cfg(feature = "sqlite")]
pub use webhook_store_sqlite::SqliteStore;
#[cfg(all(feature = "sqlite", not(feature = "postgres")))]
pub use webhook_store_sqlite::sqlx;
#[cfg(feature = "testkit")]
pub use webhook_testkit as testkit;
pub use webhook_verify::{HmacScheme, diagnose, orders, providers};

#[cfg(feature = "send")]
pub use self::webhooks::Sending;
#[cfg(feature = "retry")]
pub use self::webhooks::{Webhooks, WebhooksBuilder, shutdown_signal};
