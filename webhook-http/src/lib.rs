// The example needs `receive`, so without that feature there is none to test.
#![cfg_attr(any(not(doctest), feature = "receive"), doc = include_str!("../README.md"))]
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

#[cfg(feature = "svix")]
pub use admin::SvixApi;
#[cfg(feature = "admin")]
pub use admin::{
    Access, AdminApi, AdminStore, Authorizer, Backend, BearerToken, DangerouslyAllowEveryone,
    Dashboard, LinkTerms, PortalAddress, PortalLink, PortalLinks,
};
#[cfg(any(feature = "receive", feature = "send"))]
pub use answer::HttpAnswer;
#[cfg(feature = "receive")]
pub use receive::{
    Inline, IntoAnswer, Limits, Receiver, ReceiverBuilder, WebhookLayer, WebhookService,
    refuse_unknown_source,
};
#[cfg(feature = "send")]
pub use send::{
    Forwarder, HttpKeyResolver, HttpKeyResolverBuilder, HttpTransport, HttpTransportBuilder,
};
