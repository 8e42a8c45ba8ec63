//! What a release stored opens, whole, in every later one. The fixtures are in `tests/fixtures`.
//!
//! These tests share no code with the program that wrote the fixtures, because that moves on with
//! the format.

mod additions;
mod claims;
mod fixture;
mod migrations;
mod receiving;
mod sending;
