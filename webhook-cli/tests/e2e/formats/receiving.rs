//! Received events. Each one's id says what became of it.

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Value, json};
use sqlx::ConnectOptions;
use webhook_kit::receive::{Arrival, Failure};
use webhook_kit::store::EventState::{Dead, Done, Pending, Stale};
use webhook_kit::store::{
    Accepted, Erasure, EventState, Expired, InboxEntry, InboxFilter, LeaseRequest, Page, Tenants,
    Token,
};
use webhook_kit::testkit::{TestEvent, TestRequest};
use webhook_kit::{
    HandlerError, Key, Order, Reception, RequestId, Secret, Source, SourceName, Tenant, Verdict,
    Worker, providers,
};

use super::fixture::{Fixture, HOUR, ODD, file, fixed_time, on_fixtures};
use crate::harness::{SECRET, signed};

/// Both hold the same events. On SQLite, only the early ones are in the catalog.
const SOURCES: [&str; 2] = ["early", "late"];

/// What a source lists: each event's id, state, attempts and errors.
const LISTED: [(&str, EventState, u32, &[&str]); 13] = [
    ("pruned", Done, 1, &[]),
    ("done", Done, 1, &[]),
    ("stale", Stale, 0, &[]),
    ("tied-1", Done, 1, &[]),
    ("tied-2", Done, 1, &[]),
    ("dead", Dead, 2, &["busy", "rejected"]),
    ("waiting", Pending, 1, &["busy"]),
    ("replayed", Pending, 1, &["rejected"]),
    ("retrying", Pending, 1, &["busy"]),
    ("running", Pending, 1, &[]),
    ("parked", Pending, 0, &[]),
    ("pending", Pending, 0, &[]),
    ("overtaken", Pending, 0, &[]),
];

/// An event's object and version. Those that are not in the fixtures come later.
fn place(id: &str) -> Value {
    match id {
        "forgotten" => json!(["old", 5]),
        "older-than-forgotten" => json!(["old", 4]),
        "done" => json!(["a", 5]),
        "stale" => json!(["a", 3]),
        "overtaken" => json!(["a", 4]),
        "newer-than-done" => json!(["a", 6]),
        "tied-1" | "tied-2" => json!(["t", "2026-01-01T00:00:00Z"]),
        "older-than-tied" => json!(["t", "2025-12-31T23:59:59Z"]),
        "running" => json!(["b", 1]),
        "parked" => json!(["b", 2]),
        _ => Value::Null,
    }
}

fn body(id: &str) -> String {
    let place = place(id);
    let (object, version) = (&place[0], &place[1]);
    format!(
        r#"{{"type":"was.{id}","timestamp":"2026-01-01T00:00:00.000001Z","object":{object},"version":{version}}}"#
    )
}

/// What this release makes of the provider's request.
async fn arrival(source: &str, id: &str, request_id: &str) -> Arrival {
    let source = Source::new(source, providers::standard([Secret::new(SECRET)]).unwrap()).unwrap();
    let source = source.tenant(Tenant::new("acme").unwrap()).keep_headers(["x-region"]).unwrap();
    let source = source.order(Order::by_pointers("/object", "/version").types(["*"])).unwrap();
    let sent =
        signed(TestRequest::new(body(id)).id(id).time(fixed_time()).header("x-region", "eu"));
    let request_id = RequestId::new(request_id).unwrap();
    match source.receive(&sent.request(), &request_id, fixed_time()).await.unwrap() {
        Reception::Events(mut arrivals) => arrivals.remove(0),
        Reception::Handshake(answer) => panic!("a handshake: {answer:?}"),
    }
}

pub(super) fn of_source(source: &str) -> InboxFilter {
    let mut filter = InboxFilter::new(Tenants::All);
    filter.source = Some(SourceName::new(source).unwrap());
    filter
}

fn with_id(source: &str, id: &str) -> InboxFilter {
    let mut filter = of_source(source);
    filter.event_id = Some(id.into());
    filter
}

fn errors(failures: &[Failure]) -> Vec<&str> {
    failures.iter().map(|failure| &*failure.error).collect()
}

impl Fixture {
    /// Oldest first.
    pub(super) async fn events(&self, filter: &InboxFilter) -> Vec<InboxEntry> {
        let newest_first = self.store.list_events(filter, Page::first(Page::MAX_LIMIT)).await;
        newest_first.unwrap().into_iter().rev().collect()
    }

    async fn ids(&self, source: &str, state: Option<EventState>) -> Vec<String> {
        let mut filter = of_source(source);
        filter.state = state;
        let events = self.events(&filter).await.into_iter();
        events.map(|event| event.envelope.event_id.unwrap().to_string()).collect()
    }

    async fn accept(&self, source: &str, id: &str) -> Accepted {
        self.store.accept(&[arrival(source, id, "req-again").await]).await.unwrap()[0]
    }

    async fn assert_source_is_whole(&self, source: &str) {
        let events = self.events(&of_source(source)).await;
        assert_eq!(events.len(), LISTED.len(), "{events:#?}");
        for (event, (id, state, attempts, failed)) in events.into_iter().zip(LISTED) {
            assert_eq!(event.envelope, arrival(source, id, &format!("req-{id}")).await.envelope);
            assert_eq!(event.envelope.event_time, Some(fixed_time()));
            assert_eq!((event.state, event.attempts), (state, attempts), "{id}");
            assert_eq!(errors(&event.failures), failed, "{id}");
            self.assert_written_then(event.received_at);
            for (number, failure) in (1..).zip(&event.failures) {
                assert_eq!(failure.attempt, number);
                self.assert_written_then(failure.at);
            }
            let payload = self.store.event_payload(&Tenants::All, event.envelope.key).await;
            assert_eq!(payload.unwrap(), (id != "pruned").then(|| body(id).into()), "{id}");
            assert_eq!(event.has_payload, id != "pruned");

            let mut search = with_id(source, id);
            search.tenants = Tenants::One(event.envelope.tenant.clone());
            search.event_type = event.envelope.event_type.clone();
            (search.state, search.since) = (Some(state), Some(event.received_at));
            assert_eq!(self.events(&search).await, [event]);
        }
    }
}

on_fixtures!(events_are_whole);
async fn events_are_whole(fixture: Fixture) {
    let filler = fixture.events(&of_source("filler")).await;
    assert_eq!(filler.len() as u64, fixture.notes.filler);
    assert!(filler.iter().all(|event| event.state == Done && event.envelope.tenant.is_default()));

    let odd = TestEvent::new("filler", ODD).event_type(ODD).header("x-odd", ODD);
    let mut odd = odd.request_id(filler[0].envelope.request_id.as_str()).arrival().envelope;
    (odd.delivery_id, odd.query) = (Some(ODD.into()), Some(ODD.into()));
    assert_eq!(filler[0].envelope, odd);
    assert_eq!(fixture.store.event_payload(&Tenants::All, odd.key).await.unwrap().unwrap(), ODD);

    let tallies = fixture.store.read_tallies(None, UNIX_EPOCH, HOUR).await.unwrap();
    let [tally] = &tallies[..] else { panic!("{tallies:?}") };
    assert_eq!(tally.start, fixed_time() - Duration::from_micros(1));
    let c = tally.counts;
    assert_eq!([c.accepted, c.duplicate, c.refused, c.delivered, c.failed], [5, 4, 3, 2, 1]);

    for source in SOURCES {
        fixture.assert_source_is_whole(source).await;
    }
    // On SQLite, these move the late events into the catalog.
    let more = (0..256).map(|number| TestEvent::new("more", number.to_string()).arrival());
    let accepted = fixture.store.accept(&Vec::from_iter(more)).await.unwrap();
    assert_eq!(accepted, [Accepted::Stored; 256]);
    fixture.assert_source_is_whole("late").await;
}

on_fixtures!(a_worker_carries_on);
async fn a_worker_carries_on(fixture: Fixture) {
    for source in SOURCES {
        let handled = fixture.work(source).await;
        assert_eq!(handled.len(), 5, "{handled:#?}");
        let turn = |id| handled.iter().position(|event| event.event_id() == Some(id)).expect(id);
        assert!(turn("running") < turn("parked"));
        for (id, attempt, verdict, failed) in [
            ("pending", 1, Verdict::Unordered, &[][..]),
            ("retrying", 2, Verdict::Unordered, &["busy"][..]),
            ("replayed", 2, Verdict::Unordered, &["rejected"][..]),
            ("running", 2, Verdict::Newer, &[Failure::LEASE_EXPIRED][..]),
            ("parked", 1, Verdict::Newer, &[][..]),
        ] {
            let event = &handled[turn(id)];
            assert_eq!((event.attempt(), event.verdict()), (attempt, verdict), "{id}");
            assert_eq!(errors(event.failures()), failed, "{id}");
            assert_eq!(event.payload(), &body(id));
            assert_eq!(event.replayed_from(), (id == "replayed").then_some(Dead), "{id}");
        }
        assert_eq!(fixture.ids(source, Some(Pending)).await, ["waiting"]);
        assert_eq!(fixture.ids(source, Some(Stale)).await, ["stale", "overtaken"]);
    }
}

on_fixtures!(keys_and_marks_still_hold);
async fn keys_and_marks_still_hold(fixture: Fixture) {
    for source in SOURCES {
        for id in LISTED.map(|(id, ..)| id).into_iter().chain(["erased"]) {
            assert_eq!(fixture.accept(source, id).await, Accepted::Duplicate, "{id}");
        }
        fixture.work(source).await;

        for id in ["done", "tied-2"] {
            let mut done = with_id(source, id);
            done.state = Some(Done);
            assert_eq!(fixture.store.replay_events(&done).await.unwrap(), 1);
        }
        for id in ["older-than-forgotten", "older-than-tied", "newer-than-done"] {
            assert_eq!(fixture.accept(source, id).await, Accepted::Stored);
        }
        let handled = fixture.work(source).await;
        let mut verdicts =
            Vec::from_iter(handled.iter().map(|e| (e.event_id().unwrap(), e.verdict())));
        verdicts.sort_by_key(|&(id, _)| id);
        let expected = [
            ("done", Verdict::Newer),
            ("newer-than-done", Verdict::Newer),
            ("tied-2", Verdict::Tied),
        ];
        assert_eq!(verdicts, expected);
        let stale = ["stale", "overtaken", "older-than-forgotten", "older-than-tied"];
        assert_eq!(fixture.ids(source, Some(Stale)).await, stale);
    }
}

on_fixtures!(a_dead_event_of_format_1_is_never_skipped_when_replayed: "", sqlite_1 postgres_1 = 1);
async fn a_dead_event_of_format_1_is_never_skipped_when_replayed(fixture: Fixture) {
    let rejecting = Worker::new(Arc::clone(&fixture.store)).lease(HOUR);
    let rejecting = rejecting.on("early", async |_| Err(HandlerError::reject("rejected")));
    rejecting.run_until_idle().await.unwrap();

    // The dead event "running" has version 1, and "parked" has moved the mark to 2 since.
    assert_eq!(fixture.store.replay_events(&with_id("early", "running")).await.unwrap(), 1);
    let handled = fixture.work("early").await;
    let verdicts = Vec::from_iter(handled.iter().map(|event| (event.event_id(), event.verdict())));
    assert_eq!(verdicts, [(Some("running"), Verdict::Stale)]);
}

on_fixtures!(marks_hold_in_a_new_scope_until_their_tenant_is_erased);
async fn marks_hold_in_a_new_scope_until_their_tenant_is_erased(fixture: Fixture) {
    // The only event of this object was pruned, so nothing ties its mark to the tenant.
    let scoped = async |id: &str| {
        let mut old = arrival("early", "older-than-forgotten", id).await;
        old.envelope.key = Key::custom([id]);
        let position = old.position.as_mut().unwrap();
        position.version = position.version.map(|version| version.within(Key::custom(["account"])));
        fixture.store.accept(&[old]).await.unwrap();
        fixture.work("early").await.iter().any(|event| event.key() == Key::custom([id]))
    };
    assert!(!scoped("before").await);
    fixture.store.erase(&Erasure::Tenant(Tenant::new("acme").unwrap())).await.unwrap();
    assert!(scoped("after").await);
}

on_fixtures!(pruning_leaves_unfinished_events_and_their_schedules);
async fn pruning_leaves_unfinished_events_and_their_schedules(fixture: Fixture) {
    for name in SOURCES {
        let (source, age) = (SourceName::new(name).unwrap(), Duration::ZERO);
        assert_eq!(fixture.prune(Expired::Payloads { source: source.clone(), age }).await, 4);
        assert_eq!(
            fixture.prune(Expired::Events { source: source.clone(), age, keeps_keys: false }).await,
            6
        );
        let unfinished = LISTED.iter().filter(|(_, state, ..)| matches!(state, Pending | Dead));
        assert_eq!(fixture.ids(name, None).await, Vec::from_iter(unfinished.map(|(id, ..)| *id)));

        let request = LeaseRequest::new(Token::new([7; 16]), vec![source], 99, HOUR);
        let leased = fixture.store.lease_events(&request).await.unwrap();
        let step = |id| leased.iter().find(|l| l.event.event_id() == Some(id)).map(|l| l.step);
        assert_eq!(["replayed", "retrying", "parked"].map(step), [Some(1), Some(2), None]);
    }
}

/// Neither the catalog nor parking shows through the API.
#[tokio::test]
async fn the_sqlite_fixture_has_parked_events_and_some_outside_the_catalog() {
    let options = sqlx::sqlite::SqliteConnectOptions::new().filename(file(1, "sqlite.sqlite3"));
    let mut connection = options.read_only(true).immutable(true).connect().await.unwrap();
    let query = sqlx::query_as(
        "SELECT source, sequence IN (SELECT sequence FROM webhook_inbox_catalog)
         FROM webhook_inbox_queue WHERE parked ORDER BY sequence",
    );
    let parked: Vec<(String, bool)> = query.fetch_all(&mut connection).await.unwrap();
    assert_eq!(parked, [("early".into(), true), ("late".into(), false)]);
}
