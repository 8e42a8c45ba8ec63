mod client;
mod forwarder;
mod headers;
mod transport;

pub use self::forwarder::Forwarder;
pub use self::transport::{HttpTransport, HttpTransportBuilder};
