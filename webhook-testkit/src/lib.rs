//! An in-memory store, a store conformance suite and other test tools for webhook-kit.
