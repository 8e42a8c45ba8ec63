//! The Postgres store, on real servers.

#[path = "../../../webhook-retry/tests/retry/any_store.rs"]
mod any_store;
mod claim_in;
mod connecting;
mod crowding;
mod deployed;
mod handlers;
mod migrations;
mod outages;
mod plans;
mod pooler;
mod public_sql;
mod publishing;
mod queue;
mod sending;
mod stalls;
mod support;
mod tls;
mod upgrading;
mod upkeep;

use support::{Db, USUAL};

async fn connected_directly() -> Db {
    Db::for_case(USUAL, false).await
}

webhook_testkit::conformance!(
    direct,
    connected_directly,
    [dedup, inbox, transactional, outbox, transactional_outbox, history, retention, statistics]
);
webhook_testkit::conformance!(
    pgbouncer,
    Db::behind_pgbouncer,
    [dedup, inbox, transactional, outbox, transactional_outbox, history, retention, statistics]
);

async fn serializable_by_default() -> Db {
    Db::for_case("default_transaction_isolation = serializable", false).await
}

webhook_testkit::conformance!(serializable, serializable_by_default, [dedup, inbox, transactional]);

#[tokio::test]
async fn a_dispatcher_walks_the_default_schedule_and_disables_at_ten() {
    any_store::walk_the_default_policy(Db::migrated().await).await;
}
