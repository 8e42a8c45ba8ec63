//! The inbox on one server, where the conformance suite cannot see. The short forms are shared.

use std::ops::Range;
use std::time::Duration;

use webhook_core::store::Accepted::{Duplicate, Stored};
use webhook_core::store::{
    DedupStore, Erasure, Expired, Inbox, InboxFilter, LeaseRequest, LeasedEvent, Outcome, Page,
    RecordChange, Records, Retention, Settlement, Store, StoreErrorKind, Tenants,
};
use webhook_core::{Arrival, Mark, SourceName, Tenant, Verdict, Version};
use webhook_store_redis::RedisStore;
use webhook_testkit::TestEvent;
use webhook_testkit::servers::{Proxy, Redis};

use crate::{HOUR, connect, key, patient, token};

pub(crate) fn source() -> SourceName {
    SourceName::from_stored("shop")
}

pub(crate) fn arrivals(ids: Range<usize>) -> Vec<Arrival> {
    ids.map(|id| TestEvent::new("shop", id.to_string()).arrival()).collect()
}

pub(crate) async fn add(store: &RedisStore, ids: Range<usize>) {
    assert_eq!(store.accept(&arrivals(ids.clone())).await.unwrap(), vec![Stored; ids.len()]);
}

pub(crate) async fn assert_known(store: &RedisStore, ids: Range<usize>) {
    assert_eq!(store.accept(&arrivals(ids.clone())).await.unwrap(), vec![Duplicate; ids.len()]);
}

pub(crate) async fn lease(store: &RedisStore, limit: usize) -> Vec<LeasedEvent> {
    store.lease_events(&LeaseRequest::new(token(), vec![source()], limit, HOUR)).await.unwrap()
}

/// Handles all that is due, and answers how many that was.
pub(crate) async fn drain(store: &RedisStore) -> usize {
    let mut count = 0;
    while let leased @ [_, ..] = &lease(store, 500).await[..] {
        let done = leased.iter().map(|one| Settlement::new(one.lease, Outcome::Done));
        store.settle_events(&Vec::from_iter(done)).await.unwrap();
        count += leased.len();
    }
    count
}

async fn prune(store: &RedisStore, expired: Expired) -> u64 {
    let mut total = 0;
    while let pruned @ 1.. = store.prune(&expired, 500).await.unwrap() {
        total += pruned;
    }
    total
}

fn payloads() -> Expired {
    Expired::Payloads { source: source(), age: Duration::ZERO }
}

fn events() -> Expired {
    Expired::Events { source: source(), age: Duration::ZERO, keeps_keys: false }
}

/// The sizes of `known`, `data` and `index`, less the member that each always has.
fn sizes(redis: &Redis) -> [usize; 3] {
    [("HLEN", "known"), ("HLEN", "data"), ("ZCARD", "index")].map(|(command, name)| {
        redis.command(&[command, &format!("webhook:dedup:inbox:{name}")]).parse::<usize>().unwrap()
            - 1
    })
}

#[tokio::test]
async fn a_done_event_leaves_only_its_key_and_then_nothing() {
    let redis = Redis::builder().durable().start();
    let store = connect(redis.url()).await;
    add(&store, 0..200).await;
    let failed = Outcome::Retry { wait: Duration::ZERO, error: "once".into() };
    store.settle_events(&[Settlement::new(lease(&store, 1).await[0].lease, failed)]).await.unwrap();
    assert_eq!([drain(&store).await as u64, prune(&store, payloads()).await], [200; 2]);
    assert_eq!(sizes(&redis), [200, 0, 2]);
    assert_known(&store, 0..200).await;

    assert_eq!((prune(&store, events()).await, sizes(&redis)), (200, [0; 3]));
}

/// Finishes the next event, which leaves a copy for each of these routes.
async fn route(store: &RedisStore, routes: &[SourceName]) {
    let parent = lease(store, 1).await.remove(0);
    let follow_ups = routes.iter().map(|it| parent.event.for_route(it.clone(), None)).collect();
    let done = Settlement { follow_ups, ..Settlement::new(parent.lease, Outcome::Done) };
    store.settle_events(&[done]).await.unwrap();
}

#[tokio::test]
async fn a_parent_goes_after_its_last_follow_up_or_with_its_key() {
    let redis = Redis::builder().durable().start();
    let store = connect(redis.url()).await;
    let routes = ["shop.a", "shop.b"].map(SourceName::from_stored);
    let everything = InboxFilter::new(Tenants::All);
    let end = async |source: &SourceName| {
        let request = LeaseRequest::new(token(), vec![source.clone()], 1, HOUR);
        let copy = store.lease_events(&request).await.unwrap().remove(0);
        store.settle_events(&[Settlement::new(copy.lease, Outcome::Done)]).await.unwrap();
        let (source, age) = (source.clone(), Duration::ZERO);
        prune(&store, Expired::Events { source, age, keeps_keys: false }).await;
        prune(&store, payloads()).await;
        store.count_events(&everything, 9).await.unwrap()
    };

    add(&store, 0..1).await;
    route(&store, &routes).await;
    assert_eq!([end(&routes[0]).await, end(&routes[1]).await], [2, 0]);
    assert_eq!(sizes(&redis), [1, 0, 1]);

    add(&store, 1..2).await;
    route(&store, &routes).await;
    assert_eq!([end(&routes[0]).await, prune(&store, events()).await], [2, 2]);
    assert_eq!((end(&routes[1]).await, sizes(&redis)), (0, [0; 3]));
}

/// How long the fields of `data` are together, and how long the longest is.
fn field_bytes(redis: &Redis) -> (usize, usize) {
    let mut connection = redis::Client::open(redis.url()).unwrap().get_connection().unwrap();
    let values: Vec<Vec<u8>> =
        redis::cmd("HVALS").arg("webhook:dedup:inbox:data").query(&mut connection).unwrap();
    (values.iter().map(Vec::len).sum(), values.iter().map(Vec::len).max().unwrap())
}

#[tokio::test]
async fn routes_share_one_payload_until_the_last_of_them_gives_it_up() {
    let redis = Redis::builder().durable().start();
    let store = connect(redis.url()).await;
    let routes = ["shop.a", "shop.b", "shop.c"].map(SourceName::from_stored);
    let parent = TestEvent::new("shop", "1").payload(vec![b'x'; 100_000]).arrival();
    let copies_stored = || field_bytes(&redis).0 / parent.payload.len();
    store.accept(std::slice::from_ref(&parent)).await.unwrap();
    route(&store, &routes).await;
    assert_eq!(copies_stored(), 1);

    prune(&store, payloads()).await;
    assert_eq!(store.event_payload(&Tenants::All, parent.envelope.key).await.unwrap(), None);
    for (source, left) in routes.into_iter().zip([1, 1, 0]) {
        let request = LeaseRequest::new(token(), vec![source.clone()], 1, HOUR);
        let LeasedEvent { lease, event, .. } =
            store.lease_events(&request).await.unwrap().remove(0);
        let shown = store.event_payload(&Tenants::All, event.envelope().key).await.unwrap();
        assert!(*event.payload() == parent.payload && shown.unwrap() == parent.payload);
        store.settle_events(&[Settlement::new(lease, Outcome::Done)]).await.unwrap();
        prune(&store, Expired::Payloads { source, age: Duration::ZERO }).await;
        assert_eq!(copies_stored(), left);
    }
    prune(&store, payloads()).await;
    assert_eq!(sizes(&redis)[1], 0);
}

#[tokio::test]
async fn an_objects_marks_do_not_pile_up_in_one_field() {
    let redis = Redis::builder().durable().start();
    let store = connect(redis.url()).await;
    for scope in 0..40 {
        let version = Version::from(1_i64).within(key(scope));
        let event = TestEvent::new("shop", scope.to_string()).object("x", Some(version));
        store.accept(&[event.arrival()]).await.unwrap();
    }
    assert_eq!([drain(&store).await as u64, prune(&store, events()).await], [40; 2]);
    assert!(field_bytes(&redis).1 < 100);
}

/// The script keeps a summary of an object's scopes, where the core looks at each.
#[tokio::test]
async fn verdicts_over_many_scopes_are_the_cores() {
    let redis = Redis::builder().durable().start();
    let store = connect(redis.url()).await;
    let mut marks = Vec::<Mark>::new();
    for step in 0..400 {
        let [scope, rise, ..] = *key(step).as_bytes();
        let plain = Version::from(step as i64 / 8 + i64::from(rise % 3));
        let version =
            if scope % 4 == 0 { plain } else { plain.within(key(usize::from(scope % 4))) };
        let arrival = TestEvent::new("shop", step.to_string()).object("x", Some(version)).arrival();
        let (verdict, moved) = Verdict::judge(arrival.envelope.key, Some(version), &marks);
        marks.retain(|mark| moved.is_none() || mark.version.scope() != version.scope());
        marks.extend(moved);

        store.accept(&[arrival]).await.unwrap();
        let leased = lease(&store, 1).await.remove(0);
        assert_eq!(leased.event.verdict(), verdict, "step {step}");
        store.settle_events(&[Settlement::new(leased.lease, Outcome::Done)]).await.unwrap();
    }
}

#[tokio::test]
async fn more_routes_than_one_command_of_a_script_takes_all_get_their_copies() {
    let redis = Redis::builder().durable().start();
    let store = connect(redis.url()).await;
    let name = |number| SourceName::from_stored(&format!("shop.r{number}"));
    add(&store, 0..1).await;
    route(&store, &Vec::from_iter((0..1_500).map(name))).await;
    assert_eq!(store.summary(u64::MAX).await.unwrap().inbox.pending, 1_500);
}

#[tokio::test]
async fn erasure_leaves_no_byte_of_a_tenant() {
    assert_erasure_leaves_nothing(Version::from).await;
    assert_erasure_leaves_nothing(|id| Version::from(id).within(key(0))).await;
}

async fn assert_erasure_leaves_nothing(version: fn(i64) -> Version) {
    let redis = Redis::builder().durable().start();
    let store = connect(redis.url()).await;
    let event = |id: i64| {
        TestEvent::new("shop", id.to_string()).tenant("acme").object("x", Some(version(id)))
    };
    store.accept(&[1, 2, 3].map(|id| event(id).arrival())).await.unwrap();
    let dead = Outcome::Dead { error: "no".into() };
    store.settle_events(&[Settlement::new(lease(&store, 9).await[0].lease, dead)]).await.unwrap();
    assert_eq!(store.replay_events(&InboxFilter::new(Tenants::All)).await.unwrap(), 1);
    lease(&store, 1).await;
    let tenant = Tenant::from_stored("acme");
    let record =
        RecordChange { tenant: Some(tenant.clone()), ..RecordChange::new("a", None, Some("b")) };
    record.make(&store).await.unwrap();

    assert_eq!(store.erase(&Erasure::Tenant(tenant)).await.unwrap(), 3);
    assert_eq!(
        (sizes(&redis), prune(&store, events()).await, sizes(&redis)),
        ([3, 0, 3], 3, [0; 3])
    );
}

#[tokio::test]
async fn full_memory_refuses_events_while_handling_and_pruning_go_on() {
    let redis = Redis::builder().durable().start();
    let store = connect(redis.url()).await;
    add(&store, 0..50).await;
    redis.command(&["CONFIG", "SET", "maxmemory", "1"]);
    redis.command(&["SCRIPT", "FLUSH"]);

    let error = store.accept(&arrivals(50..51)).await.unwrap_err();
    assert_eq!((error.kind(), error.may_have_happened()), (StoreErrorKind::Full, false));
    let newcomer = connect(redis.url()).await;
    assert_eq!(
        Vec::from_iter(newcomer.hazards().await.unwrap().iter().map(|it| it.kind)),
        ["memory"]
    );
    assert!(
        RecordChange::new("session/a", None, Some("")).make(&newcomer).await.unwrap().is_some()
    );
    assert_eq!([drain(&newcomer).await as u64, prune(&newcomer, payloads()).await], [50; 2]);

    redis.command(&["CONFIG", "SET", "maxmemory", "0"]);
    add(&store, 50..51).await;
}

#[tokio::test]
async fn a_lease_whose_reply_is_lost_costs_no_attempt() {
    let redis = Redis::builder().durable().start();
    let proxy = Proxy::to_url(redis.url());
    let store = patient().timeout(Duration::from_secs(3)).connect(proxy.url()).await.unwrap();
    add(&store, 0..4).await;
    lease(&store, 1).await;
    proxy.lose_replies();
    let leased = lease(&store, 2).await;
    assert_eq!(Vec::from_iter(leased.iter().map(|it| it.event.event_id().unwrap())), ["1", "2"]);
    assert_eq!(lease(&store, 9).await.len(), 1);
}

#[tokio::test]
async fn more_sources_and_records_than_one_script_reads_are_all_found() {
    let redis = Redis::builder().durable().start();
    let store = connect(redis.url()).await;
    let names = Vec::from_iter((0..300).map(|number| format!("source-{number:03}")));
    store
        .accept(&Vec::from_iter(names.iter().map(|it| TestEvent::new(it, "1").arrival())))
        .await
        .unwrap();
    let records = Vec::from_iter(names.iter().map(|name| RecordChange::new(name, None, Some(""))));
    store.change_records(&records).await.unwrap();

    let due = store.due_sources().await.unwrap().lanes;
    assert_eq!(Vec::from_iter(due.iter().map(|it| it.name.to_string())), names);
    assert_eq!(store.source_states(1).await.unwrap().len(), names.len());
    assert_eq!(Vec::from_iter(store.records("source-").await.unwrap().into_keys()), names);
}

#[tokio::test]
async fn the_manuals_permissions_are_enough_and_those_of_claims_still_serve_inline_mode() {
    let manual = include_str!("../../../docs/redis.md");
    let rules = Vec::from_iter(manual.lines().filter_map(|line| line.strip_prefix("ACL SETUSER ")));
    let redis = Redis::builder().durable().start();
    let allow = |rules: &str| {
        redis.command(&Vec::from_iter(["ACL", "SETUSER"].into_iter().chain(rules.split(' '))))
    };
    let url = redis.url().replace("://", "://app:password@");

    allow(rules[0]);
    let inline = connect(&url).await;
    inline.ping().await.unwrap();
    assert!(!inline.inbox_has(&[key(0)]).await.unwrap() && !inline.has_inbox());
    assert!(!inline.inbox_has_pending(&source()).await.unwrap());
    assert_eq!(inline.agreement("retention/payloads").await.unwrap(), None);
    assert!(inline.check_durable().unwrap_err().to_string().contains("+evalsha +hdel"));

    // Once there is an inbox, not being able to look is no reason to take a copy for new.
    add(&connect(redis.url()).await, 0..1).await;
    assert!(inline.inbox_has(&[arrivals(0..1)[0].envelope.key]).await.is_err());

    allow(rules[1]);
    let store = connect(&url).await;
    add(&store, 1..3).await;
    store.ping().await.unwrap();
    let everything = InboxFilter::new(Tenants::All);
    assert_eq!(store.list_events(&everything, Page::first(9)).await.unwrap().len(), 3);
    assert_eq!(store.summary(9).await.unwrap().inbox.pending, 3);
    assert_eq!([drain(&store).await as u64, prune(&store, events()).await], [3; 2]);
}
