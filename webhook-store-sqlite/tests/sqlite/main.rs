//! The SQLite store, on real files.

mod claim_in;
mod handlers;
mod locking;
mod migrations;
mod opening;
mod queue;
mod support;

use support::File;

webhook_testkit::conformance!(conformance, File::migrated, [dedup, inbox, transactional]);
