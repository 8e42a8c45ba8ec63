//! Tests of the core's pure rules, through its public API.

mod discretion;
mod fields;
mod keys;
mod order;
mod retries;
mod sources;
mod support;
mod window;
