//! The SQLite store, on real files.

mod claim_in;
mod erasure;
mod handlers;
mod large;
mod locking;
mod migrations;
mod opening;
mod publishing;
mod queue;
mod support;

use support::File;

webhook_testkit::conformance!(
    conformance,
    File::migrated,
    [dedup, inbox, transactional, outbox, transactional_outbox, history, retention, statistics]
);
