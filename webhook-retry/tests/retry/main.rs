//! The runtime against the model store. Time is tokio's paused clock, so waits cost nothing.

mod addresses;
mod claims;
mod delivery_policy;
mod intake;
mod leases;
mod outcomes;
mod shutdown;
mod support;
mod transactions;
