mod client;
mod forwarder;
mod headers;
mod resolver;
mod transport;

pub use self::forwarder::Forwarder;
pub use self::resolver::{HttpKeyResolver, HttpKeyResolverBuilder};
pub use self::transport::{HttpTransport, HttpTransportBuilder};
