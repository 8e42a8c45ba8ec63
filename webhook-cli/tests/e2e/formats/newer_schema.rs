//! This release on the tables of a later one, which has added a column to each.

use std::sync::Arc;

use sqlx::{AssertSqlSafe, Connection, PgConnection, SqliteConnection};
use webhook_kit::store::{Claim, EndpointFilter, InboxFilter, Page, Tenants, Token};
use webhook_kit::testkit::TestEvent;
use webhook_kit::{Key, NewEvent, PostgresStore, Publisher, SqliteStore};

use super::fixture::{Fixture, HOUR, fixed_time};

fn later_migration(tables: &[String], ledger: &str) -> AssertSqlSafe<String> {
    assert!(tables.iter().any(|table| table == ledger), "{tables:?}");
    let alter = |table| format!("ALTER TABLE {table} ADD COLUMN from_the_future text;");
    let alterations: String = tables.iter().map(alter).collect();
    AssertSqlSafe(format!("{alterations} INSERT INTO {ledger} (version) VALUES (999)"))
}

/// Receives, handles, claims, publishes, delivers and lists something new.
async fn use_every_role(fixture: &Fixture, id: &str) {
    let (store, page) = (&fixture.store, Page::first(1));
    store.ping().await.unwrap();
    let arrival = TestEvent::new("crm", id).object(id, Some(1_i64.into())).arrival();
    store.accept(&[arrival]).await.unwrap();
    assert_eq!(fixture.work("crm").await.len(), 1);
    let events = store.list_events(&InboxFilter::new(Tenants::All), page).await.unwrap();
    assert_eq!(events[0].envelope.event_id, Some(id.into()));

    let claim = store.claim(Key::custom([id]), Token::new([7; 16]), HOUR).await;
    assert_eq!(claim.unwrap(), Claim::Claimed);

    Publisher::new(Arc::clone(store)).publish(NewEvent::new("any", "{}").id(id)).await.unwrap();
    fixture.dispatch_at(fixed_time()).await;
    let delivery = fixture.deliveries(None).await.pop().unwrap();
    assert_eq!((delivery.event_id.as_str(), delivery.state.as_str()), (id, "delivered"));
    let endpoints = store.list_endpoints(&EndpointFilter::new(Tenants::All), page).await.unwrap();
    assert_eq!(endpoints[0].id, delivery.endpoint_id);
}

#[tokio::test]
async fn postgres_runs_through_a_later_migration_and_starts_after_it() {
    let mut fixture = Fixture::postgres(1).await;
    use_every_role(&fixture, "before").await;

    let mut later = PgConnection::connect(&fixture.url).await.unwrap();
    let tables = sqlx::query_scalar(
        "SELECT 'webhook_kit.' || tablename FROM pg_tables WHERE schemaname = 'webhook_kit'",
    );
    let tables = tables.fetch_all(&mut later).await.unwrap();
    let migration = later_migration(&tables, "webhook_kit.store_migrations");
    sqlx::raw_sql(migration).execute(&mut later).await.unwrap();
    use_every_role(&fixture, "after").await;

    let restarted = PostgresStore::connect(&fixture.url).await.unwrap();
    restarted.migrate().await.unwrap();
    fixture.store = Arc::new(restarted);
    use_every_role(&fixture, "restarted").await;
}

#[tokio::test]
async fn sqlite_runs_through_a_later_migration_and_starts_after_it() {
    let mut fixture = Fixture::sqlite(1).await;
    use_every_role(&fixture, "before").await;

    let mut later = SqliteConnection::connect(&fixture.url).await.unwrap();
    let tables = sqlx::query_scalar(
        "SELECT name FROM sqlite_schema WHERE type = 'table' AND name LIKE 'webhook%'",
    );
    let tables = tables.fetch_all(&mut later).await.unwrap();
    let migration = later_migration(&tables, "webhook_migrations");
    sqlx::raw_sql(migration).execute(&mut later).await.unwrap();
    use_every_role(&fixture, "after").await;

    let restarted = SqliteStore::connect(&fixture.url).await.unwrap();
    restarted.migrate().await.unwrap();
    fixture.store = Arc::new(restarted);
    use_every_role(&fixture, "restarted").await;
}
