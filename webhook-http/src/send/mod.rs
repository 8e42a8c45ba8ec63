mod client;
mod forwarder;
mod headers;

pub use self::forwarder::Forwarder;
