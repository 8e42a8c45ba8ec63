//! An inbox that format 2 wrote opens whole. `fixtures/README.md` says how the files were made.

use std::time::Duration;

use redis::cluster::ClusterClient;
use redis::{Client, ConnectionLike};
use webhook_core::store::Accepted::{Duplicate, Stored};
use webhook_core::store::{
    Erasure, EventState, Expired, Fenced, Inbox, InboxFilter, Lease, LeaseRequest, Outcome, Page,
    Records, Retention, Settlement, Tenants, Token,
};
use webhook_core::{Key, SourceName, Tenant, Verdict, Version};
use webhook_store_redis::RedisStore;
use webhook_testkit::TestEvent;
use webhook_testkit::servers::Redis;

use crate::inbox::{lease, source};
use crate::{HOUR, connect, token};

/// Each line is a command, whose words are percent-encoded.
fn restore(commands: &str, connection: &mut impl ConnectionLike) {
    let decode = |word: &str| {
        let mut parts = word.split('%');
        let mut bytes = parts.next().unwrap().as_bytes().to_vec();
        for (digits, rest) in parts.map(|part| part.split_at(2)) {
            bytes.push(u8::from_str_radix(digits, 16).unwrap());
            bytes.extend(rest.as_bytes());
        }
        bytes
    };
    for line in commands.lines() {
        let words = Vec::from_iter(line.split(' ').map(decode));
        redis::Cmd::new().arg(words).exec(connection).unwrap();
    }
}

fn event(id: &str) -> TestEvent {
    TestEvent::new("shop", id).tenant("acme")
}

async fn carry_on(store: &RedisStore) {
    assert!(store.has_inbox());
    let theirs = InboxFilter {
        source: Some(source()),
        ..InboxFilter::new(Tenants::One(Tenant::from_stored("acme")))
    };
    let entries = store.list_events(&theirs, Page::first(99)).await.unwrap();
    let shown = entries.iter().rev().map(|entry| {
        let id = entry.envelope.event_id.as_ref().unwrap();
        format!("{id} {} {} {}", entry.state.as_str(), entry.attempts, entry.failures.len())
    });
    let expected = [
        "parent done 1 0",
        "done done 1 0",
        "dead dead 1 1",
        "waiting pending 1 1",
        "running pending 1 0",
        "due pending 0 0",
    ];
    assert_eq!(Vec::from_iter(shown), expected);
    assert_eq!([entries[4].has_payload, entries[5].has_payload], [true, false]);
    for id in ["remembered", "parent", "done", "dead", "waiting", "running", "due"] {
        assert_eq!(store.accept(&[event(id).arrival()]).await.unwrap(), [Duplicate], "{id}");
    }

    let due = lease(store, 9).await.pop().unwrap().event;
    let envelope = due.envelope();
    assert_eq!((due.event_type(), &due.payload()[..]), (Some("order.paid"), &b"\0\xFF of due"[..]));
    assert_eq!(envelope.headers.get("x-shop"), Some(&b"a.example"[..]));
    let running = Lease::new(entries[1].sequence, Token::new(*b"the-first-holder"));
    assert_eq!(
        store.settle_events(&[Settlement::new(running, Outcome::Done)]).await.unwrap(),
        [Fenced::Applied]
    );
    assert_eq!(
        [store.replay_events(&theirs).await.unwrap(), store.retry_events(&theirs).await.unwrap()],
        [1, 1]
    );
    let mut again = Vec::from_iter(lease(store, 9).await.into_iter().map(|it| it.event));
    again.sort_by_key(|event| event.is_replay());
    let again = again.iter().map(|it| (it.replayed_from(), &*it.failures()[0].error));
    assert_eq!(Vec::from_iter(again), [(None, "try again"), (Some(EventState::Dead), "gave up")]);

    let receipts = store.source_states(9).await.unwrap().remove(0);
    assert_eq!(
        (receipts.name.as_str(), receipts.is_paused, receipts.pending),
        ("receipt", true, 1)
    );
    let copies = InboxFilter { source: Some(receipts.name), ..InboxFilter::new(Tenants::All) };
    let copy = store.list_events(&copies, Page::first(1)).await.unwrap().remove(0).envelope.key;
    let payload = store.event_payload(&Tenants::All, copy).await.unwrap().unwrap();
    assert_eq!(payload, b"\0\xFF of parent"[..]);
    assert_eq!(store.records("").await.unwrap()["session/a"], "signed in");
    let tallies = store.read_tallies(None, std::time::UNIX_EPOCH, HOUR).await.unwrap();
    assert_eq!(<[u64; 8]>::from(tallies[0].counts), [1, 2, 3, 4, 5, 6, 7, 8]);

    let parent = Erasure::Received(Tenant::from_stored("acme"), entries[5].envelope.key);
    assert_eq!(store.erase(&parent).await.unwrap(), 2);

    let expired = Expired::Events { source: source(), age: Duration::ZERO, keeps_keys: false };
    while store.prune(&expired, 500).await.unwrap() > 0 {}
    assert_eq!(store.accept(&[event("remembered").arrival()]).await.unwrap(), [Stored]);
}

#[tokio::test]
async fn one_servers_inbox_carries_on() {
    let redis = Redis::builder().durable().start();
    let mut connection = Client::open(redis.url()).unwrap().get_connection().unwrap();
    restore(include_str!("../fixtures/format-2/server.txt"), &mut connection);
    let store = connect(redis.url()).await;
    carry_on(&store).await;

    let (plain, scoped) =
        (Version::from(4_i64), Version::from(4_i64).within(Key::custom(["scope"])));
    for (id, object, version) in [("1", "x", plain), ("2", "y", scoped), ("3", "y", plain)] {
        let old = TestEvent::new("ordered", id).object(object, Some(version)).arrival();
        store.accept(&[old]).await.unwrap();
        let request = LeaseRequest::new(token(), vec![SourceName::from_stored("ordered")], 9, HOUR);
        let leased = store.lease_events(&request).await.unwrap().remove(0);
        assert_eq!(leased.event.verdict(), Verdict::Stale, "{id}");
        store.settle_events(&[Settlement::new(leased.lease, Outcome::Stale)]).await.unwrap();
    }
}

#[tokio::test]
async fn a_clusters_inbox_carries_on_with_another_number_of_shards() {
    let cluster = Redis::builder().durable().start_shards(2);
    let mut connection =
        ClusterClient::new([cluster.nodes()[0].url()]).unwrap().get_connection().unwrap();
    restore(include_str!("../fixtures/format-2/cluster.txt"), &mut connection);
    carry_on(&connect(cluster.url()).await).await;
}
