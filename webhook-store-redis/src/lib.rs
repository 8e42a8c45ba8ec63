//! The Redis deduplication store of webhook-kit.
