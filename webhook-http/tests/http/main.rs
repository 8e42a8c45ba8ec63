//! The receiver, inline mode and the forwarder, as their users see them.

mod commits;
mod content;
mod forwarder;
mod inline;
mod layer;
mod limits;
mod meters;
mod secrecy;
mod sockets;
mod sources;
mod status;
mod support;
mod transport;
mod wire;
