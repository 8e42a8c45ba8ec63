//! The cost of the outbox's calls and of searches, counted in rows read.

use sqlx::{Connection, Executor, PgConnection};
use webhook_core::store::{DueRequest, Outbox};

use crate::sending::{create_endpoint, publish_many};
use crate::support::{Db, cost_of};

/// Publishes one event, leases up to five deliveries for each due endpoint, and settles them.
const CYCLE: &str = "
    SELECT count(*) FROM (
        SELECT count(*) AS known FROM webhook_kit.outbox_publish_events(
            ARRAY[uuid_send(gen_random_uuid())], '{token}', '{\"\"}', '{id}', '{type}', '{false}',
            '{main}', '{json}', '{payload}', '{}', '{}', true, false)) p,
    LATERAL (
        SELECT array_agg(endpoint) AS ids, array_agg(due) AS quotas
        FROM webhook_kit.outbox_find_lanes('{0,1,2}', '{\"\",\"\",\"\"}', '{99,99,99}', '{}', '{}', '{}', 5 + known)
        WHERE endpoint IS NOT NULL) d,
    LATERAL (
        SELECT array_agg(delivery ORDER BY delivery) AS sequences, ARRAY[count(*)::integer] AS n
        FROM webhook_kit.outbox_read_leased('token',
            webhook_kit.outbox_lease_deliveries('token', ids, quotas, 1000000, 60000000, false))) l,
    webhook_kit.outbox_settle(sequences, array_fill('token'::bytea, n),
        array_fill('delivered'::text, n), '{}', array_fill(0::bigint, n), array_fill(0::bigint, n),
        '{}', '{}', array_fill(''::bytea, n), '{}', array_fill(0::bigint, n), '{}', '{}')";

#[tokio::test]
async fn due_deliveries_are_found_without_reading_backlogs_history_or_waiting_endpoints() {
    let db = Db::migrated().await;
    let mut connection = PgConnection::connect(db.database.url()).await.unwrap();
    db.run(
        "ALTER TABLE webhook_kit.outbox_queue SET (autovacuum_enabled = false);
         ALTER TABLE webhook_kit.outbox_outcomes SET (autovacuum_enabled = false);
         ALTER TABLE webhook_kit.outbox_lanes SET (autovacuum_enabled = false);
         ALTER TABLE webhook_kit.outbox_wakes SET (autovacuum_enabled = false);
         ALTER TABLE webhook_kit.endpoints SET (autovacuum_enabled = false)",
    )
    .await;
    create_endpoint(&db.store, "main").await;
    publish_many(&db.store, 1).await;
    connection.execute("VACUUM ANALYZE").await.unwrap();
    assert_eq!(cost_of(&mut connection, CYCLE).await.0, 2);

    db.run(
        "INSERT INTO webhook_kit.endpoints (id, tenant, created_at, shown_url, event_types, revision, credentials)
         SELECT 'e' || i, 't' || i, now(), '', '{}', '', '' FROM generate_series(0, 1999) i;
         INSERT INTO webhook_kit.outbox_queue
            (event, published_at, due_at, payload_size, is_test, endpoint_id, tenant)
         SELECT 1, now(), now() + interval '1 day', 2, false, 'e' || i % 2000, ''
         FROM generate_series(1, 20000) i
         UNION ALL SELECT 1, now(), now(), 2, false, 'e0', '' FROM generate_series(1, 10000)
         UNION ALL SELECT 1, now(), now(), 2, false, 'e' || i, '' FROM generate_series(500, 1999) i;
         UPDATE webhook_kit.endpoints SET failing_since = now() WHERE sequence BETWEEN 501 AND 1000;
         UPDATE webhook_kit.endpoints SET ordered = true WHERE sequence > 1000;
         UPDATE webhook_kit.outbox_queue SET step = 2 WHERE due_at > now();
         INSERT INTO webhook_kit.outbox_wakes (endpoint_id, cause) VALUES ('', 'sweep');
         INSERT INTO webhook_kit.outbox_outcomes
            (sequence, event, published_at, finished_at, is_test, state, endpoint_id, tenant)
         SELECT -i, 1, now(), now(), false, 'delivered', 'main', '' FROM generate_series(1, 10000) i",
    )
    .await;
    while db.store.due_endpoints(&DueRequest::new(0)).await.unwrap().is_incomplete {}
    connection.execute("VACUUM").await.unwrap();
    for _ in 0..2 {
        let (deliveries, rows_read) = cost_of(&mut connection, CYCLE).await;
        assert_eq!(deliveries, 6);
        assert!((6..300).contains(&rows_read), "{rows_read}");
        connection.execute("ANALYZE").await.unwrap();
    }
}

#[tokio::test]
async fn one_search_finds_a_quiet_tenant_behind_thousands_of_wakes() {
    let db = Db::migrated().await;
    db.run(
        "INSERT INTO webhook_kit.outbox_wakes (turn, endpoint_id)
         SELECT (-2147483648 + i % 20)::integer, 'e' || i FROM generate_series(1, 20000) i",
    )
    .await;
    let endpoint = create_endpoint(&db.store, "main").await;
    publish_many(&db.store, 1).await;
    let due = db.store.due_endpoints(&DueRequest::new(9)).await.unwrap();
    assert_eq!(Vec::from_iter(due.lanes.into_iter().map(|lane| lane.id)), [endpoint]);
}

#[tokio::test]
async fn a_filter_reads_little_more_than_its_page() {
    let db = Db::migrated().await;
    // What the filters look for is at the far end: in the oldest third, or the oldest few.
    db.run(
        "INSERT INTO webhook_kit.inbox_events
            (sequence, received_at, key, request_id, headers, event_id, tenant, source, event_type)
         SELECT i, to_timestamp(i), int4send(i), '', '', i::text::bytea, age, age, age::bytea
         FROM generate_series(1, 30000) i, LATERAL (
            SELECT CASE WHEN i <= 9 THEN 'rare' WHEN i <= 10000 THEN 'old' ELSE 'new' END) a (age);
         INSERT INTO webhook_kit.inbox_outcomes
            (sequence, finished_at, attempts, has_spare_payload, state, source)
         SELECT sequence, now(), 1, false, CASE source WHEN 'new' THEN 'done' ELSE 'dead' END, source
         FROM webhook_kit.inbox_events;
         ANALYZE",
    )
    .await;
    let mut connection = PgConnection::connect(db.database.url()).await.unwrap();
    for (filter, expected) in [
        ("NULL, NULL, NULL, NULL, NULL, NULL", 50),
        ("'rare', NULL, NULL, NULL, NULL, NULL", 9),
        ("'old', NULL, NULL, NULL, NULL, NULL", 50),
        ("NULL, NULL, 'rare', NULL, NULL, NULL", 9),
        ("NULL, NULL, 'old', NULL, NULL, NULL", 50),
        ("NULL, NULL, NULL, '7', NULL, NULL", 1),
        ("NULL, NULL, 'new', '7', NULL, 'done'", 0),
        ("NULL, NULL, NULL, NULL, 'rare', NULL", 9),
        ("NULL, NULL, NULL, NULL, 'old', NULL", 50),
        ("NULL, NULL, NULL, NULL, NULL, 'dead'", 50),
        ("NULL, NULL, NULL, NULL, NULL, 'pending'", 0),
        ("NULL, NULL, 'new', NULL, NULL, 'dead'", 0),
    ] {
        let sql = format!(
            "SELECT count(*) FROM webhook_kit.inbox_find({filter}, NULL, NULL, NULL, 0, 99999, 50, false)"
        );
        let (found, rows_read) = cost_of(&mut connection, &sql).await;
        assert_eq!(found, expected, "{filter}");
        assert!(rows_read < 500, "{rows_read} for {filter}");
    }

    let since = "SELECT count(*) FROM webhook_kit.inbox_find(
        NULL, NULL, NULL, NULL, NULL, NULL, to_timestamp(29991), NULL, NULL, 0, 99999, 50, false)";
    let (found, rows_read) = cost_of(&mut connection, since).await;
    assert_eq!(found, 10);
    assert!(rows_read < 21000, "{rows_read}");

    db.run(
        "UPDATE webhook_kit.inbox_events SET sequence = 200000, event_id = '7' WHERE sequence = 8",
    )
    .await;
    let in_two_blocks = "SELECT count(*) FROM webhook_kit.inbox_find(
        NULL, NULL, NULL, '7', NULL, NULL, NULL, NULL, NULL, 0, 999999, 50, false)";
    assert_eq!(cost_of(&mut connection, in_two_blocks).await.0, 2);
}
