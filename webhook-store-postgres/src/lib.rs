//! The PostgreSQL store of webhook-kit.
