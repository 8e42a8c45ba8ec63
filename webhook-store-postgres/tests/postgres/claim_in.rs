use webhook_core::Key;
use webhook_core::store::{Claim, DedupStore, StoreError, StoreErrorKind};
use webhook_testkit::conformance::{Fixture, TransactionalFixture};

use crate::support::{Db, HOUR, token};

fn key() -> Key {
    Key::custom(["payment"])
}

async fn pay_once(db: &Db) -> Result<bool, StoreError> {
    let mut tx = db.application.begin().await.unwrap();
    let is_new = db.store.claim_in(&mut tx, key(), HOUR).await?;
    if is_new {
        Db::write_effect(&mut tx, "paid").await.unwrap();
    }
    tx.commit().await.unwrap();
    Ok(is_new)
}

#[tokio::test]
async fn a_claim_lasts_from_its_commit_to_the_end_of_its_retention() {
    let db = Db::migrated().await;
    let mut tx = db.application.begin().await.unwrap();
    assert!(db.store.claim_in(&mut tx, key(), HOUR).await.unwrap());
    assert!(!db.store.claim_in(&mut tx, key(), HOUR).await.unwrap());
    tx.rollback().await.unwrap();

    assert!(pay_once(&db).await.unwrap());
    assert!(!pay_once(&db).await.unwrap());
    assert_eq!(db.store.claim(key(), token(), HOUR).await.unwrap(), Claim::Done);
    db.advance(HOUR).await;
    assert!(pay_once(&db).await.unwrap());
}

#[tokio::test]
async fn thirty_two_at_once_have_one_effect() {
    let db = Db::migrated().await;
    let answers = futures_util::future::try_join_all((0..32).map(|_| pay_once(&db))).await;
    assert_eq!(answers.unwrap().into_iter().filter(|&is_new| is_new).count(), 1);
    assert_eq!(db.count_effects("paid").await, 1);
}

#[tokio::test]
async fn a_key_in_flight_is_neither_new_nor_done() {
    let db = Db::migrated().await;
    assert_eq!(db.store.claim(key(), token(), HOUR).await.unwrap(), Claim::Claimed);
    assert_eq!(pay_once(&db).await.unwrap_err().kind(), StoreErrorKind::Unavailable);
    db.advance(HOUR).await;
    assert!(pay_once(&db).await.unwrap());
}

#[tokio::test]
async fn a_connection_outside_a_transaction_is_refused() {
    let db = Db::migrated().await;
    let mut connection = db.application.acquire().await.unwrap();
    let error = db.store.claim_in(&mut connection, key(), HOUR).await.unwrap_err();
    assert_eq!(error.kind(), StoreErrorKind::Misconfigured);
    assert!(pay_once(&db).await.unwrap());
}

#[tokio::test]
async fn a_second_claim_waits_for_the_first_and_takes_over_if_it_rolls_back() {
    let db = Db::migrated().await;
    let mut first = db.application.begin().await.unwrap();
    assert!(db.store.claim_in(&mut first, key(), HOUR).await.unwrap());
    let give_up = async {
        db.until_blocked(1).await;
        first.rollback().await.unwrap();
    };
    assert!(tokio::join!(pay_once(&db), give_up).0.unwrap());
}

#[tokio::test]
async fn the_wait_is_bounded_and_the_callers_settings_stay() {
    let db = Db::migrated().await;
    let mut first = db.application.begin().await.unwrap();
    assert!(db.store.claim_in(&mut first, key(), HOUR).await.unwrap());
    let error = pay_once(&db).await.unwrap_err();
    assert!(error.to_string().contains("lock timeout"), "{error}");

    let setting = sqlx::query_scalar::<_, String>("SHOW lock_timeout");
    assert_eq!(setting.fetch_one(&mut *first).await.unwrap(), "0");
}

#[tokio::test]
async fn retention_counts_from_the_claim_and_not_from_the_transactions_start() {
    let db = Db::migrated().await;
    let mut tx = db.application.begin().await.unwrap();
    assert!(db.store.claim_in(&mut tx, key(), HOUR).await.unwrap());
    let is_later = sqlx::query_scalar::<_, bool>(
        "SELECT expires_at > now() + interval '1 hour' FROM webhook_kit.dedup_keys",
    );
    assert!(is_later.fetch_one(&mut *tx).await.unwrap());
}
