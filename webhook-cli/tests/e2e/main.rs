//! End-to-end tests of the `webhook` binary, on real servers.
#![cfg(unix)]

mod commands;
mod configuration;
mod connections;
mod crashes;
mod documentation;
mod forwarding;
mod harness;
mod inline;
mod lifecycle;
mod providers;
mod receiving;
mod signatures;
mod transactions;
