//! The records and rules of sending.

mod custom_header;
mod delivery;
mod details;
mod endpoint;
mod health;
mod new_event;
mod notice;
mod policy;
mod step;
mod transport;

pub use self::custom_header::CustomHeader;
pub use self::delivery::{Attempt, Delivery, DeliveryState};
pub use self::details::{AttemptDetails, EndpointDetails, EventDetails, Receipt};
pub use self::endpoint::{Credentials, Endpoint, EndpointSettings};
pub use self::health::{DisableRule, Disabled, DisabledReason, Health};
pub use self::new_event::{NewEvent, PublishedEvent};
pub use self::notice::{
    DeliveryFailed, EndpointDisabled, EndpointOutage, EventDead, NoticeKind, NoticeRequest,
};
pub use self::policy::{DeliveryPolicy, Next};
pub use self::step::Step;
pub use self::transport::{Call, Postpone, Reply, Transport};
