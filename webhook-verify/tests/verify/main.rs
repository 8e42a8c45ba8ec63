//! Tests of signing, verifying and diagnosis, through the public API.

mod batches;
mod bounds;
mod catalogue;
mod custom;
mod diagnosis;
mod fetched;
mod handshakes;
mod hashing;
mod identity;
mod inspection;
mod manual;
mod mended;
mod orders;
mod properties;
mod rules;
mod secrets;
mod support;
mod traps;
mod unsigned;
mod vectors;
