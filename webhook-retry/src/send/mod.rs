//! Publishing events, managing endpoints, and dispatching deliveries.

mod address;
mod called_urls;
mod catalogue;
mod directory;
mod dispatcher;
mod endpoint_pages;
mod endpoints;
mod error;
mod fan_outs;
mod publisher;
mod sealing;

pub use self::address::AddressPolicy;
pub use self::catalogue::{Catalogue, EventDefinition};
pub use self::directory::{Directory, TenantDetails, TenantProfile};
pub use self::dispatcher::Dispatcher;
pub use self::endpoints::{EndpointChange, Endpoints, NewEndpoint};
pub use self::error::{EndpointField, InvalidInput, SendError};
pub use self::publisher::Publisher;
pub use self::sealing::SealingKeys;
