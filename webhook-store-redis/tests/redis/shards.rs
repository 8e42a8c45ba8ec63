//! The inbox on a cluster.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use webhook_core::store::{Inbox, InboxFilter, Outcome, Page, Settlement, StoreErrorKind, Tenants};
use webhook_core::{Arrival, FollowUp, FollowUps};
use webhook_testkit::TestEvent;
use webhook_testkit::servers::{Redis, RedisCluster};

use crate::inbox::{add, arrivals, assert_known, drain, lease};
use crate::{connect, eventually, patient};

fn events_on(node: &Redis) -> usize {
    let count = "#!lua flags=no-writes,allow-cross-slot-keys
        local count = 0
        for _, key in ipairs(redis.call('KEYS', '*:known')) do count = count + redis.call('HLEN', key) - 1 end
        return count";
    node.command(&["EVAL", count, "0"]).parse().unwrap()
}

fn cluster() -> RedisCluster {
    Redis::builder().setting("appendonly", "yes").start_cluster()
}

#[tokio::test]
async fn one_source_spreads_over_all_shards_and_any_process_finds_its_events() {
    let cluster = cluster();
    let (receiver, worker) = (connect(cluster.url()).await, connect(cluster.url()).await);
    assert_eq!(drain(&worker).await, 0);
    add(&receiver, 0..3_000).await;
    let shares = Vec::from_iter(cluster.nodes().iter().map(events_on));
    assert!(shares.iter().all(|share| (900..1_100).contains(share)), "{shares:?}");

    let mut handled = 0;
    eventually(async || {
        handled += drain(&worker).await;
        (handled == 3_000).then_some(())
    })
    .await;

    let ordered = TestEvent::new("shop", "ordered").object("x", None).arrival();
    assert_eq!(receiver.accept(&[ordered]).await.unwrap_err().kind(), StoreErrorKind::Refused);
    assert!(receiver.check_ordering().unwrap_err().to_string().contains("remove `order`"));

    add(&worker, 3_000..3_020).await;
    for parent in lease(&worker, 20).await {
        let left = FollowUps::open();
        let key = parent.event.with_follow_ups(left.clone()).follow_up(FollowUp::new("receipt", 1));
        let done =
            Settlement { follow_ups: left.close(), ..Settlement::new(parent.lease, Outcome::Done) };
        worker.settle_events(&[done]).await.unwrap();
        let by_key = InboxFilter { key: key.ok(), ..InboxFilter::new(Tenants::All) };
        assert_eq!(receiver.list_events(&by_key, Page::first(9)).await.unwrap().len(), 1);
    }
}

#[tokio::test]
async fn a_lease_reads_about_a_mebibyte_from_each_partition() {
    let cluster = Redis::builder().setting("appendonly", "yes").start_shards(1);
    let store = connect(cluster.url()).await;
    let large = |it: &Arrival| Arrival::new(it.envelope.clone(), vec![0; 600 << 10].into());
    for partition in [1, 2] {
        let all = arrivals(0..5_000);
        let own = all.iter().filter(|it| it.envelope.key.as_bytes()[0] == partition);
        store.accept(&Vec::from_iter(own.take(4).map(large))).await.unwrap();
    }
    assert_eq!([lease(&store, 9).await.len(), lease(&store, 9).await.len()], [4, 4]);
}

#[tokio::test]
async fn a_partition_that_has_half_moved_gives_no_wrong_answer() {
    let cluster = cluster();
    let store = connect(cluster.url()).await;
    add(&store, 0..1).await;
    let from = cluster.nodes().iter().find(|node| events_on(node) == 1).unwrap();
    let to = cluster.nodes().iter().find(|node| node.port() != from.port()).unwrap();
    let known = from.command(&["KEYS", "*:known"]);
    let slot = from.command(&["CLUSTER", "KEYSLOT", &known]);
    let [from_id, to_id] = [from, to].map(|node| node.command(&["CLUSTER", "MYID"]));
    to.command(&["CLUSTER", "SETSLOT", &slot, "IMPORTING", &from_id]);
    from.command(&["CLUSTER", "SETSLOT", &slot, "MIGRATING", &to_id]);
    assert_known(&store, 0..1).await;

    for name in ["known", "index", "data"] {
        let key = known.replace("known", name);
        from.command(&["MIGRATE", "127.0.0.1", &to.port().to_string(), &key, "0", "60000"]);
        if name != "data" {
            let error = store.accept(&arrivals(0..1)).await.unwrap_err();
            assert_eq!(error.kind(), StoreErrorKind::Unavailable, "{error}");
        }
    }
    assert_known(&store, 0..1).await;
    for node in [to, from] {
        node.command(&["CLUSTER", "SETSLOT", &slot, "NODE", &to_id]);
    }
    assert_eq!(drain(&store).await, 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn events_are_taken_while_a_new_shard_gets_its_slots() {
    let cluster = cluster();
    let store = patient().connect(cluster.url()).await.unwrap();
    add(&store, 0..1_000).await;
    let (is_done, runtime) = (AtomicBool::new(false), tokio::runtime::Handle::current());
    let accepting = async || {
        let mut count = 1_000;
        while !is_done.load(Relaxed) {
            eventually(async || store.accept(&arrivals(count..count + 20)).await.ok()).await;
            count += 20;
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
        count
    };
    let (shard, count) = std::thread::scope(|scope| {
        let load = scope.spawn(|| runtime.block_on(accepting()));
        let moving = scope.spawn(|| {
            let shard = cluster.add_shard();
            cluster.move_slots(&cluster.nodes()[0], &shard, 256);
            shard
        });
        let shard = moving.join();
        is_done.store(true, Relaxed);
        (shard.unwrap(), load.join().unwrap())
    });
    assert!(events_on(&shard) > 0);
    assert_known(&store, 0..count).await;
    assert_eq!(drain(&store).await, count);
}
