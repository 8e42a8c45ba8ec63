//! Decides how many deliveries to lease from each endpoint.
//!
//! There can be far more due endpoints than slots, so a search reads only a page of each
//! [`Standing`], and leaves out the tenants and endpoints that may start nothing here.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::Duration;

use tokio::time::Instant;
use webhook_core::fair::{Demand, Pool, Scheduler};
use webhook_core::store::{
    DeliveryLeaseRequest, DueEndpoint, DuePage, DueRequest, LeasedDelivery, Outbox, Standing,
    StoreError, Token,
};
use webhook_core::{EndpointId, Tenant};

use crate::lease_loop::{Outlook, Plan, Room, demand};
use crate::lock;

/// Few lanes may use the reserve, so a page has only this many more than the other free slots.
const PAGE_FOR_RESERVE: usize = 16;
/// The page of paced endpoints while an unpaced one has a backlog too. Each of them starts a call or
/// two, so thousands of them would fill every request, and the others would get a turn only now and
/// then. The next request follows at once, so this holds them back only if the process is saturated.
const PAGE_OF_PACED: usize = 2;
/// How long an unpaced backlog counts after a search has shown it.
const BACKLOG_MEMORY: Duration = Duration::from_millis(50);

pub(super) struct Planner {
    per_endpoint: usize,
    reserve: usize,
    turns: Mutex<Turns>,
}

struct Turns {
    /// Each standing with the tenant that was last served from it, the least recently served first.
    /// That order breaks the scheduler's ties, so no standing can starve another.
    pages: Vec<(Standing, Tenant)>,
    backlog_seen_at: Option<Instant>,
}

pub(super) struct Request {
    pub(super) lease: DeliveryLeaseRequest,
    /// What the search found, in its order.
    found: Vec<DueEndpoint>,
}

impl Planner {
    pub(super) fn new(concurrency: usize, per_endpoint: usize) -> Self {
        let pages = Standing::ALL.map(|standing| (standing, Tenant::default())).into();
        Self {
            per_endpoint,
            reserve: Pool::new(concurrency, 0).reserve,
            turns: Mutex::new(Turns { pages, backlog_seen_at: None }),
        }
    }

    pub(super) async fn plan(
        &self,
        store: &dyn Outbox,
        scheduler: &Scheduler<Tenant, EndpointId>,
        room: Room,
    ) -> Result<Plan<Request>, StoreError> {
        let due = store.due_endpoints(&self.search(scheduler, room)).await?;
        let (outlook, found) = (Outlook::from(&due), due.lanes);
        if found.iter().any(|lane| lane.standing == Standing::Backlogged) {
            lock(&self.turns).backlog_seen_at = Some(Instant::now());
        }
        let demands = Vec::from_iter(found.iter().map(|lane| Demand {
            lane: (lane.tenant.clone(), lane.id.clone()),
            due: demand(lane.due),
            concurrency: self.per_endpoint,
            is_failing: lane.standing == Standing::Failing,
        }));
        let shares = scheduler.share(&demands, room.jobs);
        let quotas = shares.quotas.iter().map(|&(index, limit)| (found[index].id.clone(), limit));
        let mut lease = DeliveryLeaseRequest::new(Token::random(), quotas.collect(), room.lease);
        lease.max_bytes = shares.max_bytes;
        Ok(Plan {
            request: (!lease.quotas.is_empty()).then_some(Request { lease, found }),
            outlook,
        })
    }

    fn search(&self, scheduler: &Scheduler<Tenant, EndpointId>, room: Room) -> DueRequest {
        let turns = lock(&self.turns);
        let is_contended = turns.backlog_seen_at.is_some_and(|at| at.elapsed() < BACKLOG_MEMORY);
        let shared = scheduler.free_slots(false).saturating_sub(self.reserve);
        let page = |(standing, after): (Standing, Tenant)| {
            let is_failing = standing == Standing::Failing;
            let most = match standing {
                Standing::Paced if is_contended => PAGE_OF_PACED,
                _ => shared + PAGE_FOR_RESERVE,
            };
            let limit = scheduler.free_slots(is_failing).min(room.jobs).min(most);
            let full_tenants = scheduler.full_groups(is_failing).cloned();
            (limit > 0).then(|| DuePage {
                standing,
                after,
                limit,
                full_tenants: full_tenants.collect(),
            })
        };
        DueRequest {
            pages: turns.pages.iter().cloned().filter_map(page).collect(),
            full_endpoints: scheduler.full_members(self.per_endpoint).cloned().collect(),
        }
    }

    /// Only what was leased counts, since the store stops at the request's limit in bytes.
    pub(super) fn note_served(&self, request: &Request, leased: &[LeasedDelivery]) {
        let served = BTreeSet::from_iter(leased.iter().map(|delivery| &delivery.endpoint.id));
        let pages = &mut lock(&self.turns).pages;
        for lane in request.found.iter().filter(|lane| served.contains(&lane.id)) {
            pages.retain(|(standing, _)| *standing != lane.standing);
            pages.push((lane.standing, lane.tenant.clone()));
        }
    }
}
