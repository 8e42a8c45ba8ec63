#![doc = include_str!("../README.md")]
#![cfg_attr(docsrs, feature(doc_cfg))]

mod error;
#[doc(hidden)]
pub mod fair;
mod key;
mod names;
mod rate;
mod receive;
mod retry;
mod secret;
mod send;
mod serialized;
pub mod store;
mod text;
pub mod time;
mod trace;
mod verify;

pub use async_trait::async_trait;
pub use bytes::Bytes;

pub use error::{BoxError, ConfigError};
pub use key::{InvalidKey, Key};
pub use names::{Channel, EndpointId, EventId, EventType, RequestId, SourceName, Tenant};
pub use rate::RateLimit;
pub use receive::arrival::{Arrival, Envelope};
pub use receive::event::{Event, Failure};
pub use receive::follow_up::{FollowUp, FollowUps};
pub use receive::handler::{HandlerError, OnceError};
pub use receive::identity::{FormerKey, Proof, Remains};
pub use receive::kept_headers::KeptHeaders;
pub use receive::order::{Mark, Order, Position, Verdict, Version};
pub use receive::pattern::Pattern;
pub use receive::payload::JsonError;
pub use receive::refusal_reason::RefusalReason;
pub use receive::source::{LookupFn, Reception, Refusal, SecretLookup, Source, TenantSecrets};
pub use receive::source_health::{SourceHealth, Streak};
pub use retry::RetryPolicy;
pub use secret::{Secret, SecretError, SecretId};
pub use send::{
    Attempt, AttemptDetails, Call, Credentials, CustomHeader, Delivery, DeliveryFailed,
    DeliveryPolicy, DeliveryState, DisableRule, Disabled, DisabledReason, Endpoint,
    EndpointDetails, EndpointDisabled, EndpointOutage, EndpointSettings, EventDead, EventDetails,
    Health, NewEvent, Next, NoticeKind, NoticeRequest, Postpone, PublishedEvent, Receipt, Reply,
    Step, Transport,
};
pub use text::Text;
pub use time::Clock;
pub use trace::{TraceContext, TraceParent};
pub use verify::answer::Answer;
pub use verify::coverage::Coverage;
pub use verify::fetch::{Fetch, FixedKey, KeyResolver};
pub use verify::field::Field;
pub use verify::headers::Headers;
pub use verify::inspection::Inspection;
pub use verify::provider::{Provider, ProviderBuilder};
pub use verify::request::Request;
pub use verify::scheme::{Authentic, Checker, Scheme, Trust, VerifyError};
pub use verify::signer::{Message, SignError, Signed, Signer};
pub use verify::verifier::{Verified, Verifier};
pub use verify::window::ReplayWindow;
