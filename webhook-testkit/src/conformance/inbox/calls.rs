//! Short forms of the calls that most cases make.

use std::time::Duration;

use webhook_core::store::{
    Accepted, EventState, Fenced, Inbox, InboxEntry, InboxFilter, Lease, LeaseRequest, LeasedEvent,
    Outcome, Page, Settlement, Tenants,
};
use webhook_core::{Arrival, Failure, FollowUp, FollowUps, SourceName};

use crate::TestEvent;
use crate::conformance::rig::{HOUR, token};
use crate::conformance::{Fixture, Rig};

pub(crate) const SOURCE: &str = "alpha";

pub(crate) fn event(id: impl ToString) -> TestEvent {
    TestEvent::new(SOURCE, id.to_string())
}

pub(crate) fn versioned(id: impl ToString, object: &str, version: i64) -> TestEvent {
    event(id).object(object, Some(version.into()))
}

pub(crate) fn source(name: &str) -> SourceName {
    SourceName::from_stored(name)
}

/// A request for leases of an hour, with a new token.
pub(crate) fn request(limit: usize) -> LeaseRequest {
    request_for(&[SOURCE], limit)
}

/// The same, with this limit for each of these sources.
pub(crate) fn request_for(sources: &[&str], limit: usize) -> LeaseRequest {
    LeaseRequest::new(token(), sources.iter().map(|name| source(name)).collect(), limit, HOUR)
}

pub(crate) fn retry(wait: Duration) -> Outcome {
    Outcome::Retry { wait, error: "try again".into() }
}

pub(crate) fn dead() -> Outcome {
    Outcome::Dead { error: "gave up".into() }
}

pub(crate) fn every_outcome() -> [Outcome; 6] {
    [Outcome::Done, retry(HOUR), dead(), Outcome::Exhausted, Outcome::Stale, Outcome::Released]
}

/// The settlement of a handler that has succeeded, and left a follow-up of this name.
pub(crate) fn leaving(leased: &LeasedEvent, name: &str) -> Settlement {
    let left = FollowUps::open();
    let event = leased.event.clone().with_follow_ups(left.clone());
    event.follow_up(FollowUp::new(name, "value")).expect("a valid follow-up");
    Settlement { follow_ups: left.close(), ..Settlement::new(leased.lease, Outcome::Done) }
}

pub(crate) fn everything() -> InboxFilter {
    InboxFilter::new(Tenants::All)
}

pub(crate) fn all_in(state: EventState) -> InboxFilter {
    let mut filter = everything();
    filter.state = Some(state);
    filter
}

pub(crate) fn id(leased: &LeasedEvent) -> &str {
    leased.event.event_id().unwrap_or_default()
}

/// Sorted, because the order within one answer is the store's own.
pub(crate) fn ids(leased: &[LeasedEvent]) -> Vec<&str> {
    let mut ids: Vec<_> = leased.iter().map(id).collect();
    ids.sort_unstable();
    ids
}

pub(crate) fn errors(failures: &[Failure]) -> Vec<(u32, &str)> {
    failures.iter().map(|failure| (failure.attempt, failure.error.as_str())).collect()
}

impl<F: Fixture<Store: Inbox>> Rig<F> {
    /// For a case that is harder with objects, and worth running on a store that has none.
    pub(crate) fn ordered_if_possible(
        &self,
        id: impl ToString,
        object: impl ToString,
    ) -> TestEvent {
        match self.store().check_ordering() {
            Ok(()) => versioned(id, &object.to_string(), 1),
            Err(_) => event(id),
        }
    }

    pub(crate) async fn accept(&self, arrivals: &[Arrival]) -> Vec<Accepted> {
        self.store().accept(arrivals).await.expect("accept")
    }

    /// Stores new events in one call.
    pub(crate) async fn add(&self, events: impl IntoIterator<Item = TestEvent>) {
        let arrivals: Vec<_> = events.into_iter().map(|event| event.arrival()).collect();
        assert_eq!(self.accept(&arrivals).await, vec![Accepted::Stored; arrivals.len()]);
    }

    /// Stores new events with one call each, so that their order of arrival is beyond doubt.
    pub(crate) async fn add_in_turn(&self, events: impl IntoIterator<Item = TestEvent>) {
        for event in events {
            self.add([event]).await;
        }
    }

    pub(crate) async fn lease(&self, request: &LeaseRequest) -> Vec<LeasedEvent> {
        let leased = self.store().lease_events(request).await.expect("lease_events");
        for quota in &request.quotas {
            let own = leased.iter().filter(|one| one.event.envelope().source == quota.source);
            assert!(own.count() <= quota.limit, "more events than the quota");
        }
        assert!(leased.iter().all(|one| one.lease.token == request.token), "another token");
        leased
    }

    /// The names of the due sources, each with its count.
    pub(crate) async fn due_sources(&self) -> Vec<(String, usize)> {
        let due = self.store().due_sources().await.expect("due_sources");
        due.lanes.iter().map(|source| (source.name.to_string(), source.due)).collect()
    }

    /// Asks until nothing is due, because a store may answer with fewer than it has.
    pub(crate) async fn lease_all_like(&self, mut request: LeaseRequest) -> Vec<LeasedEvent> {
        let mut all = Vec::<LeasedEvent>::new();
        loop {
            let leased = self.lease(&request).await;
            let is_asked = |name: &str| request.quotas.iter().any(|it| it.source.as_str() == name);
            if leased.is_empty() && !self.due_sources().await.iter().any(|due| is_asked(&due.0)) {
                return all;
            }
            let first = leased.first().map(|one| one.event.key());
            let is_new = all.iter().all(|earlier| Some(earlier.event.key()) != first);
            assert!(is_new, "an event was leased while its lease lasted");
            all.extend(leased);
            request.token = token();
        }
    }

    pub(crate) async fn lease_all(&self) -> Vec<LeasedEvent> {
        self.lease_all_like(request(500)).await
    }

    /// Leases one event, which must be this one.
    pub(crate) async fn next(&self, expected: impl ToString) -> LeasedEvent {
        let mut leased = self.lease(&request(1)).await;
        assert_eq!(ids(&leased), [expected.to_string()], "the event that is due next");
        leased.remove(0)
    }

    /// Stores an event and leases it. No other may be due.
    pub(crate) async fn start(&self, event: TestEvent) -> LeasedEvent {
        let id = event.event().event_id().unwrap_or_default().to_owned();
        self.add([event]).await;
        self.next(id).await
    }

    pub(crate) async fn assert_none_can_run(&self) {
        assert_eq!(ids(&self.lease(&request(500)).await), [""; 0], "no event can run now");
    }

    pub(crate) async fn renew(&self, leases: &[Lease], duration: Duration) -> Vec<Fenced> {
        self.store().extend_events(leases, duration).await.expect("extend_events")
    }

    pub(crate) async fn settle_each(&self, settlements: &[Settlement]) -> Vec<Fenced> {
        self.store().settle_events(settlements).await.expect("settle_events")
    }

    /// Settles a lease that must be good.
    pub(crate) async fn settle(&self, lease: Lease, outcome: Outcome) {
        assert_eq!(self.settle_each(&[Settlement::new(lease, outcome)]).await, [Fenced::Applied]);
    }

    pub(crate) async fn finish(&self, leased: &[LeasedEvent]) {
        let done = leased.iter().map(|one| Settlement::new(one.lease, Outcome::Done));
        let answers = self.settle_each(&done.collect::<Vec<_>>()).await;
        assert_eq!(answers, vec![Fenced::Applied; leased.len()], "no lease is lost early");
    }

    pub(crate) async fn page(&self, filter: &InboxFilter, page: Page) -> Vec<InboxEntry> {
        self.store().list_events(filter, page).await.expect("list_events")
    }

    pub(crate) async fn list(&self, filter: &InboxFilter) -> Vec<InboxEntry> {
        self.page(filter, Page::first(Page::MAX_LIMIT)).await
    }

    pub(crate) async fn count_in(&self, state: EventState) -> usize {
        self.list(&all_in(state)).await.len()
    }

    pub(crate) async fn entry(&self, leased: &LeasedEvent) -> InboxEntry {
        let mut filter = everything();
        filter.key = Some(leased.event.key());
        let mut entries = self.list(&filter).await;
        assert_eq!(entries.len(), 1, "one record for each key");
        entries.remove(0)
    }
}
