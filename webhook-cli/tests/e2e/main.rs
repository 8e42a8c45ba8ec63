//! End-to-end tests of the `webhook` binary, on real servers.
#![cfg(unix)]

mod access;
mod commands;
mod configuration;
mod connections;
mod crashes;
mod demo;
mod deployment;
mod documentation;
mod fetched;
mod formats;
mod forwarding;
#[cfg(target_os = "linux")]
mod full_disk;
mod harness;
mod inline;
mod lifecycle;
mod limits;
mod modes;
mod neighbours;
mod operating;
mod providers;
mod receiving;
mod reloading;
mod resilience;
mod retention;
mod routes;
mod sealing;
mod sending;
mod signatures;
mod sources;
mod store_location;
mod store_safety;
mod transactions;
