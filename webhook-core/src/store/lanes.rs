//! How a worker or a dispatcher finds work. A lane is one source's events, or one endpoint's
//! deliveries.

use std::time::{Duration, SystemTime};

use crate::{EndpointId, RateLimit, SourceName, Tenant};

/// A lane's due records are counted up to this, since counting a backlog would slow every search.
/// A lane with this many is taken to want all the slots that it may have.
pub const MANY: usize = 8;

/// The lanes that have work which can start now.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Due<L> {
    /// The lanes.
    pub lanes: Vec<L>,
    /// How long until another lane may have such work, if none is added meanwhile. It can be too
    /// short, but never too long.
    pub wait: Option<Duration>,
    /// Whether more work is due than this shows, because it waits for a rate limit or the store has
    /// not finished looking.
    pub is_incomplete: bool,
}

/// A source that has due events.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DueSource {
    /// Its name.
    pub name: SourceName,
    /// How many are due, up to [`MANY`].
    pub due: usize,
}

/// What a store knows of a source that has pending events and is not paused.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SourceLine {
    /// Its name, and its count of due events, which may be zero.
    pub source: DueSource,
    /// When its first event is due.
    pub next_due: SystemTime,
    /// What [`RateLimit::opens_at`] answered after its last lease, if it has had a limit.
    pub allowed_at: Option<SystemTime>,
}

impl Due<DueSource> {
    /// The answer for these sources.
    pub fn of_sources(lines: impl IntoIterator<Item = SourceLine>, now: SystemTime) -> Self {
        let mut due = Self { lanes: Vec::new(), wait: None, is_incomplete: false };
        for SourceLine { source, next_due, allowed_at } in lines {
            let opens_at = allowed_at.map_or(next_due, |allowed| allowed.max(next_due));
            if let Ok(wait) = opens_at.duration_since(now)
                && !wait.is_zero()
            {
                due.wait = Some(due.wait.map_or(wait, |shortest| shortest.min(wait)));
                due.is_incomplete |= source.due > 0;
            } else {
                due.lanes.push(source);
            }
        }
        due
    }
}

/// An endpoint that has deliveries which can start.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DueEndpoint {
    /// Its id.
    pub id: EndpointId,
    /// Whose it is. One that was deleted counts as the default tenant's.
    pub tenant: Tenant,
    /// The page that it was found on.
    pub standing: Standing,
    /// How many are due, up to [`MANY`]. An ordered endpoint has one.
    pub due: usize,
}

/// The kinds of endpoint that a store lists apart, so that a crowd of one kind hides no other.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Standing {
    /// Its last lease left no due delivery behind.
    Fresh = 0,
    /// Its last lease left some.
    Backlogged = 1,
    /// Its last lease left some, and it is ordered or has a rate limit.
    Paced = 2,
    /// Its last attempt failed.
    Failing = 3,
}

impl Standing {
    /// Each one, at the index that is its number.
    pub const ALL: [Self; 4] = [Self::Fresh, Self::Backlogged, Self::Paced, Self::Failing];
}

/// What a dispatcher asks of [`Outbox::due_endpoints`](super::Outbox::due_endpoints).
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DueRequest {
    /// At most one for each standing. The answer has their endpoints in this order.
    pub pages: Vec<DuePage>,
    /// Endpoints to leave out, because they may start no more calls in this process.
    pub full_endpoints: Vec<EndpointId>,
}

impl DueRequest {
    /// A request for every standing, with this limit on each.
    pub fn new(limit: usize) -> Self {
        let after = Tenant::default();
        let page =
            |standing| DuePage { standing, after: after.clone(), limit, full_tenants: vec![] };
        Self { pages: Standing::ALL.map(page).into(), full_endpoints: Vec::new() }
    }
}

/// Asks for some of the due endpoints that have one standing.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DuePage {
    /// The standing.
    pub standing: Standing,
    /// Tenants come in the byte order of their names, starting after this one and wrapping round
    /// to end with it.
    pub after: Tenant,
    /// The most tenants. Each gives its part of this number, rounded up, of the endpoints that have
    /// waited longest since they fell due or were last leased from.
    pub limit: usize,
    /// Tenants to leave out, because they may start no more of these calls in this process.
    pub full_tenants: Vec<Tenant>,
}

/// What a store knows of an endpoint's pending deliveries when it works out their [`Opening`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Line {
    /// When the delivery that must go next is due, or its running lease ends.
    pub next_due: SystemTime,
    /// Whether its last lease left a due delivery behind.
    pub is_behind: bool,
    /// Whether the endpoint's last attempt failed.
    pub is_failing: bool,
    /// Whether the endpoint is ordered.
    pub is_ordered: bool,
    /// The endpoint's limit.
    pub rate_limit: Option<RateLimit>,
    /// What [`RateLimit::spend`] last answered for it.
    pub spent_until: Option<SystemTime>,
}

/// When and where a search finds an endpoint.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Opening {
    /// From when.
    pub at: SystemTime,
    /// On which page.
    pub standing: Standing,
    /// Whether a delivery is due, and waits only for the rate limit.
    pub is_throttled: bool,
}

/// A pending delivery's due time, or the end of its lease, and its sequence number.
pub type Turn = (SystemTime, i64);

impl Line {
    /// The only delivery that an ordered endpoint may get next. It takes the running one whose lease
    /// ends last, the test event that is due first, and the head of the other deliveries.
    pub fn next_in_order(
        running: Option<Turn>,
        test: Option<Turn>,
        head: Option<Turn>,
        now: SystemTime,
    ) -> Option<Turn> {
        let passes = |(due, _): &Turn| head.is_none_or(|(head_due, _)| *due <= head_due.max(now));
        running.or(test.filter(passes)).or(head)
    }

    /// How it stands now.
    pub fn opening(&self, now: SystemTime) -> Opening {
        let allowed = self.rate_limit.zip(self.spent_until).map(|(rate, at)| rate.opens_at(at));
        let at = allowed.map_or(self.next_due, |allowed| allowed.max(self.next_due));
        let standing = match self {
            Self { is_failing: true, .. } => Standing::Failing,
            Self { is_behind: false, .. } => Standing::Fresh,
            Self { is_ordered: false, rate_limit: None, .. } => Standing::Backlogged,
            _ => Standing::Paced,
        };
        Opening { at, standing, is_throttled: self.next_due <= now && now < at }
    }
}
