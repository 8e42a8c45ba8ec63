#![doc = include_str!("../README.md")]
#![cfg_attr(docsrs, feature(doc_cfg))]

mod answer;
mod arrival;
mod batch;
mod coverage;
mod error;
mod event;
mod field;
mod fingerprint;
mod handler;
mod headers;
mod identity;
mod inspection;
mod json;
mod kept_headers;
mod key;
mod names;
mod order;
mod pattern;
mod payload;
mod provider;
mod request;
mod retry;
mod scheme;
mod secret;
mod send;
mod serialized;
mod signer;
mod source;
pub mod store;
mod text;
pub mod time;
mod verifier;
mod window;

pub use async_trait::async_trait;
pub use bytes::Bytes;

pub use answer::Answer;
pub use arrival::{Arrival, Envelope};
pub use coverage::Coverage;
pub use error::{BoxError, ConfigError};
pub use event::{Event, Failure};
pub use field::Field;
pub use handler::HandlerError;
pub use headers::Headers;
pub use identity::{FormerKey, Proof, Remains};
pub use inspection::Inspection;
pub use kept_headers::KeptHeaders;
pub use key::{InvalidKey, Key};
pub use names::{EndpointId, EventId, EventType, RequestId, SourceName, Tenant};
pub use order::{Mark, Order, Position, Verdict, Version};
pub use pattern::Pattern;
pub use payload::JsonError;
pub use provider::{Provider, ProviderBuilder};
pub use request::Request;
pub use retry::RetryPolicy;
pub use scheme::{Authentic, Checker, Scheme, VerifyError};
pub use secret::{Secret, SecretError};
pub use send::{
    Attempt, Call, Credentials, CustomHeader, Delivery, DeliveryPolicy, DeliveryState, DisableRule,
    Disabled, DisabledReason, Endpoint, EndpointDetails, EndpointDisabled, EndpointSettings,
    Health, NewEvent, Next, Postpone, PublishedEvent, Reply, Step, Transport,
};
pub use signer::{Message, SignError, Signed, Signer};
pub use source::{Reception, Refusal, SecretLookup, Source, TenantSecrets};
pub use text::Text;
pub use time::Clock;
pub use verifier::{Verified, Verifier};
pub use window::ReplayWindow;
