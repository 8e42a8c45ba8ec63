//! The runtime against the model store. Time is tokio's paused clock, so waits cost nothing.

mod addresses;
mod any_store;
mod claims;
mod delivery_policy;
mod dispatching;
mod endpoints;
mod follow_ups;
mod housekeeping;
mod intake;
mod isolation;
mod leases;
mod notices;
mod outcomes;
mod pacing;
mod postponing;
mod publishing;
mod replays;
mod retentions;
mod sealing;
mod sender;
mod shutdown;
mod support;
mod transactions;
mod types;
