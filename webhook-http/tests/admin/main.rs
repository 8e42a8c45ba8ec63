//! The admin API, as its callers see it. No test here opens a socket.

mod access;
mod deliveries;
mod document;
mod endpoints;
mod erasure;
mod idempotency;
mod inbox;
mod paging;
mod publishing;
mod requests;
mod sources;
mod support;
mod tenants;
