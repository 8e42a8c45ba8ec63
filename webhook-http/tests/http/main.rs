//! The receiver, inline mode and the forwarder, as their users see them.

mod batches;
mod commits;
mod content;
mod fetched;
mod forwarder;
mod identity;
mod inline;
mod layer;
mod limits;
mod meters;
mod ordering;
mod secrecy;
mod sockets;
mod sources;
mod status;
mod support;
mod transport;
mod wire;
