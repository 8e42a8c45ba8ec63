//! The admin API, as its callers see it. No test here opens a socket.

mod access;
mod catalogue;
mod deliveries;
mod document;
mod endpoints;
mod erasure;
mod idempotency;
mod importing;
mod inbox;
mod paging;
mod publishing;
mod requests;
mod scopes;
mod sent;
mod sources;
mod support;
mod svix;
mod tenants;
