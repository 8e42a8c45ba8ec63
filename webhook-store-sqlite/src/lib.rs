//! The SQLite store of webhook-kit.
