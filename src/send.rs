//! The records of sending, and the parts that a transport or a queue of your own needs. Start with
//! [`NewEvent`](crate::NewEvent) and [`DeliveryPolicy`](crate::DeliveryPolicy).

pub use webhook_core::{
    Attempt, AttemptDetails, Channel, Credentials, CustomHeader, DisableRule, Disabled,
    DisabledReason, Endpoint, EndpointDetails, EndpointId, EndpointSettings, EventDetails, EventId,
    EventType, Next, NoticeKind, NoticeRequest, Postpone, PublishedEvent, RateLimit, Receipt, Step,
};
#[cfg(feature = "retry")]
pub use webhook_retry::{
    Catalogue, Directory, EndpointChange, EndpointField, InvalidInput, TenantDetails, TenantProfile,
};
