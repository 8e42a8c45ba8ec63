use std::collections::HashMap;
use std::sync::Mutex;

use futures_util::future::join_all;
use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection};
use tokio::time::timeout;
use webhook_core::store::{Inbox, LeasedEvent, Outcome, Settlement, Transactional};
use webhook_core::{Arrival, Verdict, Version};
use webhook_testkit::TestEvent;

use crate::support::{Db, MINUTE, arrival, cost_of, lease};

/// Leases up to 64 events, and settles them.
const CYCLE: &str = "
    SELECT count(*) FROM (
        SELECT array_agg(sequence) AS sequences, count(*)::integer AS n
        FROM webhook_kit.inbox_read_leased('token',
            webhook_kit.inbox_lease_events('token', (
                SELECT array_agg(name) FROM webhook_kit.inbox_list_sources(8, '{}', '{}') WHERE name = 'shop'
            ), '{64}', '{NULL}', '{NULL}', 1000000, 1000000, '', false))) l,
    webhook_kit.inbox_settle(sequences, array_fill('token'::bytea, ARRAY[n]),
        array_fill('done'::text, ARRAY[n]), array_fill(0, ARRAY[n]), '{}', '{}')";

/// A connection whose plans were made when the tables were analysed and nearly empty.
async fn planned_while_small(db: &Db) -> PgConnection {
    let mut connection = PgConnection::connect(db.database.url()).await.unwrap();
    for table in ["queue", "events", "objects", "outcomes"] {
        let sql = format!("ALTER TABLE webhook_kit.inbox_{table} SET (autovacuum_enabled = false)");
        connection.execute(AssertSqlSafe(sql)).await.unwrap();
    }
    db.store.accept(&[arrival("plain"), version("early", 1)]).await.unwrap();
    connection.execute("VACUUM ANALYZE").await.unwrap();
    assert_eq!(cost_of(&mut connection, CYCLE).await.0, 2);
    connection
}

fn version(object: &str, number: u64) -> Arrival {
    let event = TestEvent::new("shop", format!("{object}-{number}"));
    event.payload(number.to_string()).object(object, Some(Version::from(number))).arrival()
}

#[tokio::test]
async fn five_due_events_are_found_without_reading_future_retries_or_other_sources() {
    let db = Db::migrated().await;
    let mut connection = planned_while_small(&db).await;
    db.run(
        "INSERT INTO webhook_kit.inbox_queue (sequence, source, due_at, payload_size, object)
         SELECT -i, 'shop', now() + interval '1 day', 2, CASE WHEN i % 10 = 0 THEN int4send(i) END
         FROM generate_series(1, 200000) i
         UNION ALL SELECT -i, 'other', now(), 2, NULL FROM generate_series(200001, 210000) i;
         INSERT INTO webhook_kit.inbox_objects (object)
         SELECT object FROM webhook_kit.inbox_queue WHERE object IS NOT NULL",
    )
    .await;
    for round in 0..2 {
        let plain = (0..3).map(|id| arrival(&format!("{round}-{id}")));
        let due: Vec<_> = plain.chain([version("x", round), version("y", round)]).collect();
        db.store.accept(&due).await.unwrap();
        let (events, rows_read) = cost_of(&mut connection, CYCLE).await;
        assert_eq!(events, 5);
        assert!((5..500).contains(&rows_read), "{rows_read}");
        connection.execute("ANALYZE").await.unwrap();
    }
}

#[tokio::test]
async fn a_backlog_on_one_object_is_read_once_and_delays_nobody() {
    let db = Db::migrated().await;
    let mut connection = planned_while_small(&db).await;
    let backlog: Vec<_> = (0..5000).map(|n| version("hot", n)).chain([arrival("other")]).collect();
    db.store.accept(&backlog).await.unwrap();

    let mut leased = lease(&db.store, 2).await;
    assert_eq!(db.count("webhook_kit.inbox_queue WHERE parked").await, 500);
    while leased.len() < 2 {
        leased.extend(lease(&db.store, 2).await);
    }
    let ids: Vec<_> = leased.iter().map(|leased| leased.event.event_id().unwrap()).collect();
    assert_eq!(ids, ["hot-0", "other"]);
    assert_eq!(db.count("webhook_kit.inbox_queue WHERE parked").await, 4999);
    db.store.settle_events(&[Settlement::new(leased[0].lease, Outcome::Done)]).await.unwrap();

    // Parking leaves dead index entries, which the first scans after it clear away. They cannot
    // while an older transaction is open, even in another test's database.
    let parked_by = db.database.sql("SELECT pg_current_xact_id()");
    let past_parking = format!("pg_current_snapshot() s WHERE pg_snapshot_xmin(s) > '{parked_by}'");
    db.until(&past_parking, 1).await;
    let mut cheapest = i64::MAX;
    for _ in 0..50 {
        let (events, rows_read) = cost_of(&mut connection, CYCLE).await;
        assert_eq!(events, 1);
        cheapest = cheapest.min(rows_read);
    }
    assert!((1..500).contains(&cheapest), "{cheapest}");
}

#[tokio::test(flavor = "multi_thread")]
async fn racing_workers_run_each_objects_events_in_order_and_leave_none_parked() {
    const OBJECTS: u64 = 5;
    const VERSIONS: u64 = 80;
    let db = Db::migrated().await;
    let handled = Mutex::new(HashMap::<String, u64>::new());
    let is_finished = || handled.lock().unwrap().values().sum::<u64>() == OBJECTS * VERSIONS;

    let sender = async |object: u64| {
        for number in (0..VERSIONS).step_by(4) {
            let batch = [0, 1, 2, 3].map(|step| version(&object.to_string(), number + step));
            db.store.accept(&batch).await.unwrap();
        }
    };
    let worker = async |limit: usize| {
        while !is_finished() {
            let mut done = Vec::new();
            for leased in lease(&db.store, limit).await {
                let (object, number) = leased.event.event_id().unwrap().split_once('-').unwrap();
                let mut handled = handled.lock().unwrap();
                let next = handled.entry(object.to_owned()).or_default();
                assert_eq!((number, leased.event.verdict()), (&*next.to_string(), Verdict::Newer));
                *next += 1;
                done.push(Settlement::new(leased.lease, Outcome::Done));
            }
            db.store.settle_events(&done).await.unwrap();
        }
    };
    let racing = async {
        tokio::join!(join_all((0..OBJECTS).map(sender)), join_all([1, 1, 2, 3, 8, 64].map(worker)))
    };
    tokio::time::timeout(2 * MINUTE, racing).await.unwrap();
    assert_eq!(db.count("webhook_kit.inbox_queue").await, 0);
    assert_eq!(db.count("webhook_kit.inbox_objects WHERE holder IS NOT NULL").await, 0);
}

#[tokio::test]
async fn behind_an_old_snapshot_a_busy_source_is_read_from_its_floor_and_nothing_is_left_behind() {
    let db = Db::migrated().await;
    let mut snapshot =
        db.application.begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ").await.unwrap();
    snapshot.execute("SELECT 1").await.unwrap();
    db.run(
        "INSERT INTO webhook_kit.inbox_queue (sequence, source, due_at, payload_size)
         SELECT -i, 'shop', now() - interval '1 minute', 2 FROM generate_series(1, 50000) i;
         DELETE FROM webhook_kit.inbox_queue",
    )
    .await;
    let mut slow = db.application.begin().await.unwrap();
    db.store.accept_in(&mut slow, &[arrival("late")]).await.unwrap();
    let busy = Vec::from_iter((0..5000).map(|id| arrival(&id.to_string())));
    db.store.accept(&busy).await.unwrap();
    let done = |leased: Vec<LeasedEvent>| {
        Vec::from_iter(leased.iter().map(|it| Settlement::new(it.lease, Outcome::Done)))
    };
    db.store.settle_events(&done(lease(&db.store, 5000).await)).await.unwrap();

    // Only a source that has a floor is listed with a time to look again although it is empty.
    let has_floor = async { while db.store.due_sources().await.unwrap().wait.is_none() {} };
    timeout(MINUTE, has_floor).await.unwrap();
    let quiet = ["a", "shop2", "z"].map(|source| TestEvent::new(source, "1").arrival());
    db.store.accept(&[&quiet[..], &[version("x", 1), version("x", 2)]].concat()).await.unwrap();
    let lanes = db.store.due_sources().await.unwrap().lanes;
    assert_eq!(
        Vec::from_iter(lanes.iter().map(|it| it.name.as_str())),
        ["a", "shop", "shop2", "z"]
    );

    slow.commit().await.unwrap();
    let draining = async {
        while db.count("webhook_kit.inbox_queue WHERE source = 'shop'").await > 0 {
            db.store.settle_events(&done(lease(&db.store, 9).await)).await.unwrap();
        }
    };
    timeout(MINUTE, draining).await.unwrap();

    db.store.accept(&[arrival("new")]).await.unwrap();
    let from_floor = "SELECT sum(due)::bigint FROM webhook_kit.inbox_list_sources(8, '{shop}',
        ARRAY[(extract(epoch FROM now() - interval '50 seconds') * 1000000)::bigint])";
    let mut connection = PgConnection::connect(db.database.url()).await.unwrap();
    let (due, rows_read) = cost_of(&mut connection, from_floor).await;
    assert!(due == 4 && rows_read < 20000, "{due} due, {rows_read} read");
}
