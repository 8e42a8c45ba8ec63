//! Decides how many events to lease from each source.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use tokio::time::Instant;
use webhook_core::fair::{Demand, Scheduler};
use webhook_core::store::{
    DueSource, Inbox, LeaseRequest, LeasedEvent, MANY, Quota, StoreError, Token,
};
use webhook_core::{Key, RateLimit, SourceName};

use crate::lease_loop::{Outlook, Plan, Room, demand};
use crate::lock;

/// While backlogs drain, one search serves up to this many more requests, which saves each a round
/// trip. A source that becomes due meanwhile is found at most [`REUSED_FOR`] late.
const REUSES: u8 = 7;
const REUSED_FOR: Duration = Duration::from_millis(10);

/// What one source may start.
#[derive(Debug, Clone, Copy)]
pub(super) struct Limits {
    pub(super) concurrency: usize,
    pub(super) rate_limit: Option<RateLimit>,
}

#[derive(Default)]
pub(super) struct Planner {
    limits: BTreeMap<SourceName, Limits>,
    has_rate_limits: bool,
    memory: Mutex<Memory>,
}

#[derive(Default)]
struct Memory {
    /// Sources take turns in the order of their names, starting after this one.
    last_served: Option<SourceName>,
    /// The sources of the last search that still seem to have a backlog.
    backlogs: Vec<DueSource>,
    reuses_left: u8,
    searched_at: Option<Instant>,
    /// The object of the last ordered event that was leased, and whether the one before had it too.
    last_object: Option<(Key, bool)>,
}

impl Planner {
    pub(super) fn add(&mut self, source: SourceName, limits: Limits) {
        self.has_rate_limits |= limits.rate_limit.is_some();
        self.limits.insert(source, limits);
    }

    pub(super) async fn plan(
        &self,
        store: &dyn Inbox,
        scheduler: &Scheduler<SourceName, ()>,
        room: Room,
    ) -> Result<Plan<LeaseRequest>, StoreError> {
        if let Some(request) = self.without_search(scheduler, room) {
            return Ok(Plan { request: Some(request), outlook: Outlook::default() });
        }
        let due = store.due_sources().await?;
        let mut outlook = Outlook::from(&due);
        // Without a limit here, what waits for one is another worker's.
        outlook.is_more_due &= self.has_rate_limits;
        let mut memory = lock(&self.memory);
        let request = self.share(&due.lanes, memory.last_served.as_ref(), scheduler, room);
        let has_backlog = |it: &DueSource| it.due >= MANY && self.limits.contains_key(&it.name);
        memory.backlogs = due.lanes.into_iter().filter(has_backlog).collect();
        (memory.reuses_left, memory.searched_at) = (REUSES, Some(Instant::now()));
        Ok(Plan { request, outlook })
    }

    fn without_search(
        &self,
        scheduler: &Scheduler<SourceName, ()>,
        room: Room,
    ) -> Option<LeaseRequest> {
        let mut memory = lock(&self.memory);
        // While every source has a backlog, a search has none to find.
        if memory.backlogs.len() < self.limits.len() {
            memory.searched_at.filter(|at| at.elapsed() < REUSED_FOR)?;
            memory.reuses_left = memory.reuses_left.checked_sub(1)?;
        }
        self.share(&memory.backlogs, memory.last_served.as_ref(), scheduler, room)
    }

    fn share(
        &self,
        due: &[DueSource],
        last_served: Option<&SourceName>,
        scheduler: &Scheduler<SourceName, ()>,
        room: Room,
    ) -> Option<LeaseRequest> {
        let (earlier, later) =
            due.split_at(due.partition_point(|it| Some(&it.name) <= last_served));
        let demand_of = |DueSource { name, due }: &DueSource| {
            let Limits { concurrency, .. } = *self.limits.get(name)?;
            Some(Demand {
                lane: (name.clone(), ()),
                due: demand(*due),
                concurrency,
                is_failing: false,
            })
        };
        let demands = Vec::from_iter(later.iter().chain(earlier).filter_map(demand_of));
        let shares = scheduler.share(&demands, room.jobs);
        let quota = |(index, limit): (usize, usize)| {
            let source = demands[index].lane.0.clone();
            Quota { rate_limit: self.limits[&source].rate_limit, source, limit }
        };
        (!shares.quotas.is_empty()).then(|| LeaseRequest {
            token: Token::random(),
            quotas: shares.quotas.into_iter().map(quota).collect(),
            max_bytes: shares.max_bytes,
            duration: room.lease,
            is_repeat: false,
        })
    }

    pub(super) fn note_served(&self, request: &LeaseRequest, leased: &[LeasedEvent]) {
        let mut counts = BTreeMap::<&SourceName, usize>::new();
        for LeasedEvent { event, .. } in leased {
            *counts.entry(&event.envelope().source).or_default() += 1;
        }
        let mut memory = lock(&self.memory);
        for Quota { source, limit, .. } in &request.quotas {
            let count = counts.get(source).copied().unwrap_or(0);
            if count > 0 {
                memory.last_served = Some(source.clone());
            }
            let may_have_more = |it: &DueSource| count >= *limit && it.due >= MANY;
            memory.backlogs.retain(|it| it.name != *source || may_have_more(it));
        }
        if let Some(at) = leased.iter().rev().find_map(|it| it.position) {
            let is_again = memory.last_object.is_some_and(|(object, _)| object == at.object);
            memory.last_object = Some((at.object, is_again));
        }
    }

    /// An object that was leased twice in a row likely has a backlog. Its events run one at a time, so
    /// each would wait for a search. Its next one is asked for without that.
    pub(super) fn note_ended(&self, ended: &LeasedEvent) {
        let Some(at) = ended.position else { return };
        let (mut memory, source) = (lock(&self.memory), &ended.event.envelope().source);
        if memory.last_object == Some((at.object, true))
            && let Err(place) = memory.backlogs.binary_search_by(|it| it.name.cmp(source))
        {
            memory.backlogs.insert(place, DueSource { name: source.clone(), due: 1 });
        }
    }
}
