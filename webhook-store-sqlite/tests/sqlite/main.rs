//! The SQLite store, on real files.

#[path = "../../../webhook-retry/tests/retry/any_store.rs"]
mod any_store;
mod claim_in;
mod closing;
mod disk;
mod erasure;
mod handlers;
mod large;
mod locking;
mod lost_files;
mod migrations;
mod opening;
mod permissions;
mod publishing;
mod queue;
mod support;

use support::File;

webhook_testkit::conformance!(
    conformance,
    File::migrated,
    [dedup, inbox, transactional, outbox, transactional_outbox, history, retention, statistics]
);

#[tokio::test]
async fn a_dispatcher_walks_the_default_schedule_and_disables_at_ten() {
    any_store::walk_the_default_policy(File::migrated().await).await;
}
