//! What pruning and erasing leave in the file.

use std::time::Duration;

use sqlx::{Sqlite, Transaction};
use webhook_core::store::{
    Erasure, Expired, Fenced, Inbox, Outbox, Outcome, Retention, Settlement,
};
use webhook_core::{Credentials, EndpointId, EndpointSettings, Next, SourceName, Tenant};
use webhook_testkit::TestEvent;

use crate::disk::eventually;
use crate::support::{File, HOUR, attempted, lease, lease_deliveries, patient, publication, token};

/// Those of the words that are in the database or beside it. Another process reads the files,
/// because closing one here would drop SQLite's locks.
async fn on_disk(file: &File, words: &[&'static str]) -> Vec<&'static str> {
    let paths = ["", "-wal"].map(|suffix| format!("{}{suffix}", file.path.display()));
    let output = tokio::process::Command::new("cat").args(paths).output().await.unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    words.iter().copied().filter(|word| text.contains(word)).collect()
}

#[tokio::test]
async fn erased_bytes_are_in_neither_the_file_nor_its_log() {
    let words = ["card-4242", "evt-of-ann", "ann-not-found", "iban-de89", "hello-ann", "secret of"];
    let file = File::migrated().await;
    let endpoint = file.endpoint("a").await;
    for n in 0..40 {
        let received = TestEvent::new("shop", format!("evt-of-ann-{n}"));
        let received = received.payload("card-4242".repeat(1 + n * n));
        let kept = TestEvent::new("other", n.to_string()).tenant("bob").payload("kept-for-bob");
        file.store.accept(&[received.arrival(), kept.arrival()]).await.unwrap();
        let mut published = publication(n);
        published.event.payload = "iban-de89".repeat(1 + n * n).into();
        file.store.publish(&[published]).await.unwrap();
    }
    let dead = Outcome::Dead { error: "ann-not-found".to_owned() };
    let dead = Settlement::new(lease(&file.store, 1).await[0].lease, dead);
    file.store.settle_events(&[dead]).await.unwrap();
    let delivery = lease_deliveries(&file.store, &endpoint, 1).await[0].lease;
    let retry = attempted(delivery, Next::Retry(HOUR), "hello-ann");
    file.store.settle_deliveries(&[retry]).await.unwrap();
    assert_eq!(on_disk(&file, &words).await, words);

    assert_eq!(file.store.erase(&Erasure::Tenant(Tenant::default())).await.unwrap(), 80);
    assert_eq!(on_disk(&file, &words).await, [""; 0]);
    assert_eq!(on_disk(&file, &["kept-for-bob"]).await.len(), 1);
}

/// Stores a payload, and then begins a read that keeps it on the disk.
async fn long_read(file: &File) -> Transaction<'static, Sqlite> {
    let event = TestEvent::new("shop", "a").payload("card-4242");
    file.store.accept(&[event.arrival()]).await.unwrap();
    let mut reader = file.application.begin().await.unwrap();
    sqlx::query("SELECT * FROM effects").fetch_all(&mut *reader).await.unwrap();
    reader
}

async fn goes_with_the_reader(file: &File, reader: Transaction<'_, Sqlite>, word: &'static str) {
    assert_eq!(on_disk(file, &[word]).await, [word]);
    reader.rollback().await.unwrap();
    eventually(async || on_disk(file, &[word]).await.is_empty()).await;
}

#[tokio::test]
async fn what_is_erased_during_a_long_read_goes_when_that_ends() {
    let file = File::migrated().await;
    let reader = long_read(&file).await;
    assert_eq!(file.store.erase(&Erasure::Tenant(Tenant::default())).await.unwrap(), 1);
    goes_with_the_reader(&file, reader, "card-4242").await;
}

#[tokio::test]
async fn another_store_finishes_the_erasure_of_one_that_has_stopped() {
    let file = File::migrated().await;
    let brief = patient().open(&file.path).await.unwrap();
    let reader = long_read(&file).await;
    brief.erase(&Erasure::Tenant(Tenant::default())).await.unwrap();
    drop(brief);
    goes_with_the_reader(&file, reader, "card-4242").await;
}

#[tokio::test]
async fn replaced_secrets_go_when_a_long_read_ends() {
    let (file, first) = (File::migrated().await, token());
    let settings = |secret: &str, revision| {
        let credentials = Credentials::from_stored(secret.repeat(9));
        EndpointSettings::new(String::new(), Vec::new(), credentials, revision)
    };
    let ids = Vec::from_iter((0..50).map(|n| EndpointId::new(&format!("e{n}")).unwrap()));
    let (tenant, clear) = (Tenant::default(), settings("in-clear", first));
    for id in &ids {
        file.store.create_endpoint(id, &tenant, &clear, 99).await.unwrap();
    }
    let reader = long_read(&file).await;
    for id in &ids {
        let sealed = settings("sealed-and-longer", token());
        assert_eq!(file.store.update_endpoint(id, first, &sealed).await.unwrap(), Fenced::Applied);
    }
    goes_with_the_reader(&file, reader, "in-clear").await;
}

#[tokio::test]
async fn a_deleted_endpoints_secret_goes_when_a_long_read_ends() {
    let file = File::migrated().await;
    let endpoint = file.endpoint("a").await;
    let reader = long_read(&file).await;
    file.store.delete_endpoint(&endpoint).await.unwrap();
    goes_with_the_reader(&file, reader, "secret of").await;
}

#[tokio::test]
async fn opening_removes_the_old_bytes_that_a_crash_left() {
    let file = File::migrated().await;
    file.run("PRAGMA secure_delete = ON; INSERT INTO effects VALUES ('gone'); DELETE FROM effects")
        .await;
    assert_eq!(on_disk(&file, &["gone"]).await, ["gone"]);
    let _later = patient().open(&file.path).await.unwrap();
    eventually(async || on_disk(&file, &["gone"]).await.is_empty()).await;
}

#[tokio::test]
async fn pruned_payloads_give_their_pages_back() {
    let file = File::migrated().await;
    let event = |n: u32| TestEvent::new("shop", n.to_string()).payload(vec![b'x'; 1024]).arrival();
    file.store.accept(&Vec::from_iter((0..600).map(event))).await.unwrap();
    let leased = lease(&file.store, 600).await;
    let done = leased.iter().map(|event| Settlement::new(event.lease, Outcome::Done));
    file.store.settle_events(&Vec::from_iter(done)).await.unwrap();
    let pages = "dbstat WHERE name = 'webhook_inbox_events'";
    let before = file.count(pages).await;

    let source = SourceName::new("shop").unwrap();
    let expired = Expired::Payloads { source, age: Duration::ZERO };
    assert_eq!(file.store.prune(&expired, 1000).await.unwrap(), 600);
    let after = file.count(pages).await;
    assert!(after < before / 3, "{after} of {before}");
}

#[tokio::test]
async fn erasure_reaches_the_catalog() {
    let (file, words) = (File::migrated().await, ["evt-of-ann", "type-of-ann", "ann-inc"]);
    let event = |n: u32| {
        let event = TestEvent::new("shop", format!("evt-of-ann-{n}"));
        event.tenant("ann-inc").event_type("type-of-ann").arrival()
    };
    file.store.accept(&Vec::from_iter((0..300).map(event))).await.unwrap();
    assert_eq!(on_disk(&file, &words).await, words);
    let erasure = Erasure::Tenant(Tenant::new("ann-inc").unwrap());
    assert_eq!(file.store.erase(&erasure).await.unwrap(), 300);
    assert_eq!(on_disk(&file, &words).await, [""; 0]);
}
