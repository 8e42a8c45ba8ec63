//! Claims on each store: on a new key, on one that is done, and on one that many want at once.
#![allow(missing_docs, reason = "criterion's macros make a public function")]

use std::time::Duration;

use criterion::{Criterion, criterion_group, criterion_main};
use tokio::runtime::Runtime;
use tokio::task::JoinSet;
use webhook_kit::store::{Claim, DedupStore, Fenced, Token};
use webhook_kit::testkit::MemoryStore;
use webhook_kit::testkit::servers::{Postgres, Redis};
use webhook_kit::{Key, PostgresStore, RedisStore, SqliteStore};

const LEASE: Duration = Duration::from_secs(30);
const RETENTION: Duration = Duration::from_secs(3600);
const RIVALS: usize = 16;

fn new_key() -> Key {
    Key::custom([fastrand::u128(..).to_le_bytes()])
}

async fn claim_and_complete(store: &impl DedupStore, key: Key) {
    let token = Token::random();
    assert_eq!(store.claim(key, token, LEASE).await.expect("claim"), Claim::Claimed);
    assert_eq!(store.complete(key, token, RETENTION).await.expect("complete"), Fenced::Applied);
}

async fn claim_duplicate(store: &impl DedupStore, done: Key) {
    assert_eq!(store.claim(done, Token::random(), LEASE).await.expect("claim"), Claim::Done);
}

async fn contend(store: &(impl DedupStore + Clone), key: Key) {
    let rivals = std::iter::repeat_n(store.clone(), RIVALS)
        .map(|store| async move { store.claim(key, Token::random(), LEASE).await.expect("claim") });
    let answers = rivals.collect::<JoinSet<_>>().join_all().await;
    assert_eq!(answers.iter().filter(|answer| **answer == Claim::Claimed).count(), 1);
}

/// Opens the store, and whatever it runs on, only if the command line selects it.
fn measure<S: DedupStore + Clone, Server>(
    criterion: &mut Criterion,
    name: &str,
    open: impl AsyncFn() -> (S, Server),
) {
    let runtime = Runtime::new().expect("a runtime");
    let _context = runtime.enter();
    let mut opened = None;
    criterion.bench_function(&format!("claim and complete/{name}"), |bencher| {
        let (store, _) = &*opened.get_or_insert_with(|| runtime.block_on(open()));
        bencher.iter(|| runtime.block_on(claim_and_complete(store, new_key())));
    });
    criterion.bench_function(&format!("duplicate claim/{name}"), |bencher| {
        let ((store, _), done) =
            (&*opened.get_or_insert_with(|| runtime.block_on(open())), new_key());
        runtime.block_on(claim_and_complete(store, done));
        bencher.iter(|| runtime.block_on(claim_duplicate(store, done)));
    });
    criterion.bench_function(&format!("{RIVALS} claims on one key/{name}"), |bencher| {
        let (store, _) = &*opened.get_or_insert_with(|| runtime.block_on(open()));
        bencher.iter(|| runtime.block_on(contend(store, new_key())));
    });
}

fn claims(criterion: &mut Criterion) {
    measure(criterion, "memory", async || (MemoryStore::new(), ()));
    measure(criterion, "sqlite", async || {
        let folder = tempfile::tempdir().expect("a folder");
        let store = SqliteStore::open(folder.path().join("claims.db")).await.expect("open");
        store.migrate().await.expect("migrate");
        (store, folder)
    });
    measure(criterion, "postgres", async || {
        let server = Postgres::start();
        let store = PostgresStore::connect(server.url()).await.expect("connect");
        store.migrate().await.expect("migrate");
        (store, server)
    });
    measure(criterion, "redis", async || {
        let server = Redis::start();
        (RedisStore::connect(server.url()).await.expect("connect"), server)
    });
}

criterion_group!(benches, claims);
criterion_main!(benches);
