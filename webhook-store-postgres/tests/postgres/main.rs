//! The Postgres store, on real servers.

mod claim_in;
mod connecting;
mod handlers;
mod migrations;
mod outages;
mod plans;
mod pooler;
mod publishing;
mod queue;
mod sending;
mod support;
mod upkeep;

use support::Db;

webhook_testkit::conformance!(
    direct,
    Db::migrated,
    [dedup, inbox, transactional, outbox, transactional_outbox, history, retention, statistics]
);
webhook_testkit::conformance!(
    pgbouncer,
    Db::behind_pgbouncer,
    [dedup, inbox, transactional, outbox, transactional_outbox, history, retention, statistics]
);

async fn serializable_by_default() -> Db {
    Db::with_default("default_transaction_isolation = serializable").await
}

webhook_testkit::conformance!(serializable, serializable_by_default, [dedup, inbox, transactional]);
