use std::sync::Arc;

use futures_util::future::join_all;
use sqlx::{Connection, Executor, PgConnection};
use tokio::sync::Semaphore;
use webhook_core::store::{Committed, Fenced, Inbox, TransactionWork, Transactional};
use webhook_testkit::conformance::TransactionalFixture;

use crate::support::{Db, HOUR, arrival, lease, leased, patient};

#[tokio::test]
async fn a_transaction_that_cannot_commit_is_the_handlers_failure() {
    let db = Db::migrated().await;
    db.run("CREATE TABLE orders (id integer UNIQUE INITIALLY DEFERRED)").await;
    let lease = leased(&db.store, "a").await;
    for (sql, cause) in [
        ("SELECT 1 / 0", "transaction is aborted"),
        ("ROLLBACK", "ended its transaction"),
        ("INSERT INTO orders VALUES (4242), (4242)", "orders_id_key"),
    ] {
        let careless: TransactionWork<PgConnection> = Box::new(move |tx| {
            Box::pin(async move {
                Db::write_effect(tx, "paid").await?;
                tx.execute(sql).await.ok();
                Ok(())
            })
        });
        let committed = db.store.handle_in_transaction(lease, careless).await.unwrap();
        let Committed::WorkFailed(error) = committed else { panic!("{committed:?}") };
        assert!(error.to_string().contains(cause), "{error}");
        assert!(!format!("{error:?}").contains("4242"), "{error:?}");
        assert_eq!(db.count_effects("paid").await, 0);
        assert_eq!(db.count("webhook_kit.inbox_queue WHERE running").await, 1);
    }
}

#[tokio::test]
async fn a_handler_that_commits_by_itself_is_not_retried() {
    let db = Db::migrated().await;
    let commits: TransactionWork<PgConnection> = Box::new(|tx| {
        Box::pin(async move {
            Db::write_effect(tx, "paid").await?;
            Ok(tx.execute("COMMIT").await.map(drop)?)
        })
    });
    let lease = leased(&db.store, "a").await;
    let committed = db.store.handle_in_transaction(lease, commits).await.unwrap();
    let Committed::WorkFailed(error) = committed else { panic!("{committed:?}") };
    assert!(error.is_rejection(), "{error:?}");
}

#[tokio::test]
async fn a_handler_that_fails_after_its_transaction_has_ended_is_not_retried() {
    let db = Db::migrated().await;
    let lease = leased(&db.store, "a").await;
    for (mishap, is_rejected, effects) in
        [("none", false, 0), ("bad query", false, 0), ("commit", true, 1), ("bad begin", true, 1)]
    {
        let work: TransactionWork<PgConnection> = Box::new(move |tx| {
            Box::pin(async move {
                match mishap {
                    "bad query" => tx.execute("SELECT 1 / 0").await.map(drop)?,
                    "commit" => tx.execute("COMMIT").await.map(drop)?,
                    "bad begin" => assert!(tx.begin_with("BEGIN").await.is_err()),
                    _ => {}
                }
                Db::write_effect(tx, mishap).await?;
                Err("the bank is down".into())
            })
        });
        let committed = db.store.handle_in_transaction(lease, work).await.unwrap();
        let Committed::WorkFailed(error) = committed else { panic!("{committed:?}") };
        assert_eq!((error.is_rejection(), db.count_effects(mishap).await), (is_rejected, effects));
    }
}

#[tokio::test]
async fn more_handlers_than_connections_starve_no_accept_or_renewal() {
    let db = Db::with_default("default_transaction_isolation = serializable").await;
    let arrivals: Vec<_> = (0..30).map(|id| arrival(&id.to_string())).collect();
    db.store.accept(&arrivals).await.unwrap();
    let leases: Vec<_> = lease(&db.store, 30).await.iter().map(|event| event.lease).collect();

    let (started, may_finish) = (Arc::new(Semaphore::new(0)), Arc::new(Semaphore::new(0)));
    let handlers = join_all(leases.iter().map(|&lease| {
        let (started, may_finish) = (Arc::clone(&started), Arc::clone(&may_finish));
        let busy: TransactionWork<PgConnection> = Box::new(move |tx| {
            Box::pin(async move {
                Db::write_effect(tx, "paid").await?;
                started.add_permits(1);
                Ok(may_finish.acquire().await.map(drop)?)
            })
        });
        db.store.handle_in_transaction(lease, busy)
    }));
    let meanwhile = async {
        started.acquire_many(db.store.max_transactions() as u32).await.unwrap().forget();
        db.store.accept(&[arrival("next")]).await.unwrap();
        assert_eq!(db.store.extend_events(&leases, HOUR).await.unwrap(), [Fenced::Applied; 30]);
        assert_eq!(started.available_permits(), 0);
        may_finish.add_permits(30);
    };
    let (committed, ()) = tokio::join!(handlers, meanwhile);
    assert!(committed.iter().all(|one| matches!(one, Ok(Committed::Yes))), "{committed:?}");
    assert_eq!(db.count_effects("paid").await, 30);
}

#[tokio::test]
async fn a_dropped_handlers_running_query_is_stopped() {
    let sleeping = "pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'";
    for db in [Db::migrated().await, Db::behind_pgbouncer().await] {
        let endless: TransactionWork<PgConnection> = Box::new(|tx| {
            Box::pin(async move { Ok(tx.execute("SELECT pg_sleep(3600)").await.map(drop)?) })
        });
        let lease = leased(&db.store, "a").await;
        tokio::select! {
            ended = db.store.handle_in_transaction(lease, endless) => panic!("{ended:?}"),
            () = db.until(sleeping, 1) => {}
        }
        db.until(sleeping, 0).await;
    }
}

#[tokio::test]
async fn a_nested_transaction_is_a_savepoint_in_each_handler_on_a_connection() {
    let db = Db::migrated().await;
    for id in ["first", "second"] {
        let work: TransactionWork<PgConnection> = Box::new(move |tx| {
            Box::pin(async move {
                let mut kept = tx.begin().await?;
                Db::write_effect(&mut kept, id).await?;
                kept.commit().await?;
                Db::write_effect(&mut *tx.begin().await?, "undone").await?;
                Ok(())
            })
        });
        let committed = db.store.handle_in_transaction(leased(&db.store, id).await, work).await;
        assert!(matches!(committed, Ok(Committed::Yes)), "{committed:?}");
        assert_eq!((db.count_effects(id).await, db.count_effects("undone").await), (1, 0));
    }
    assert_eq!(
        db.count(
            "pg_stat_activity WHERE datname = current_database() AND state = 'idle in transaction'"
        )
        .await,
        0
    );
}

#[tokio::test]
async fn a_transaction_that_was_begun_for_a_handler_who_has_left_is_ended() {
    let db = Db::migrated().await;
    let store = patient().max_transactions(1).connect(db.database.url()).await.unwrap();
    let (first, second) = (leased(&store, "a").await, leased(&store, "b").await);
    let mut blocker = db.application.begin().await.unwrap();
    blocker.execute("LOCK webhook_kit.inbox_outcomes").await.unwrap();
    let nothing = || -> TransactionWork<PgConnection> { Box::new(|_| Box::pin(async { Ok(()) })) };
    let leaving = async {
        tokio::select! {
            ended = store.handle_in_transaction(second, nothing()) => panic!("{ended:?}"),
            () = db.until_blocked(1) => {}
        }
        blocker.rollback().await.unwrap();
    };
    let (committed, ()) =
        tokio::join!(biased; store.handle_in_transaction(first, nothing()), leaving);
    assert!(matches!(committed, Ok(Committed::Yes)), "{committed:?}");
    let open =
        "pg_stat_activity WHERE datname = current_database() AND state = 'idle in transaction'";
    assert_eq!(db.count(open).await, 0);
    assert!(matches!(store.handle_in_transaction(second, nothing()).await, Ok(Committed::Yes)));
}
