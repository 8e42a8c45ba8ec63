use webhook_core::Key;
use webhook_core::store::{Claim, DedupStore, StoreError, StoreErrorKind};
use webhook_testkit::conformance::{Fixture, TransactionalFixture};

use crate::support::{File, HOUR, token};

fn key() -> Key {
    Key::custom(["payment"])
}

async fn pay_once(file: &File) -> Result<bool, StoreError> {
    let mut tx = file.application.begin_with("BEGIN IMMEDIATE").await.unwrap();
    let is_new = file.store.claim_in(&mut tx, key(), HOUR).await?;
    if is_new {
        File::write_effect(&mut tx, "paid").await.unwrap();
    }
    tx.commit().await.unwrap();
    Ok(is_new)
}

#[tokio::test]
async fn a_claim_lasts_from_its_commit_to_the_end_of_its_retention() {
    let file = File::migrated().await;
    let mut tx = file.application.begin().await.unwrap();
    assert!(file.store.claim_in(&mut tx, key(), HOUR).await.unwrap());
    assert!(!file.store.claim_in(&mut tx, key(), HOUR).await.unwrap());
    tx.rollback().await.unwrap();

    assert!(pay_once(&file).await.unwrap());
    assert!(!pay_once(&file).await.unwrap());
    assert_eq!(file.store.claim(key(), token(), HOUR).await.unwrap(), Claim::Done);
    file.advance(HOUR).await;
    assert!(pay_once(&file).await.unwrap());
}

#[tokio::test]
async fn thirty_two_at_once_have_one_effect() {
    let file = File::migrated().await;
    let answers = futures_util::future::try_join_all((0..32).map(|_| pay_once(&file))).await;
    assert_eq!(answers.unwrap().into_iter().filter(|&is_new| is_new).count(), 1);
    assert_eq!(file.count_effects("paid").await, 1);
}

#[tokio::test]
async fn a_key_in_flight_is_neither_new_nor_done() {
    let file = File::migrated().await;
    assert_eq!(file.store.claim(key(), token(), HOUR).await.unwrap(), Claim::Claimed);
    assert_eq!(pay_once(&file).await.unwrap_err().kind(), StoreErrorKind::Unavailable);
    file.advance(HOUR).await;
    assert!(pay_once(&file).await.unwrap());
}

#[tokio::test]
async fn a_connection_outside_a_transaction_is_refused() {
    let file = File::migrated().await;
    let mut connection = file.application.acquire().await.unwrap();
    let error = file.store.claim_in(&mut connection, key(), HOUR).await.unwrap_err();
    assert_eq!(error.kind(), StoreErrorKind::Misconfigured);
    assert!(pay_once(&file).await.unwrap());
}
