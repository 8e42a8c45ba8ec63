//! Tests of the core's pure rules, through its public API.

mod batches;
mod delivery_policy;
mod discretion;
mod endpoints;
mod events;
mod fairness;
mod fields;
mod handshakes;
mod keys;
mod names;
mod order;
mod patterns;
mod providers;
mod publishing;
mod rates;
mod requests;
mod retries;
mod secrets;
mod serialized;
mod source_health;
mod sources;
mod stores;
mod support;
mod time;
mod traces;
mod window;
