//! The submissions that wait for a commit, in the order in which they get one.

use std::collections::{BTreeMap, BTreeSet};

use webhook_core::Tenant;
use webhook_core::fair::{Holder, Pool};

/// The most that one commit carries. A submission is never split, so a larger one is committed
/// alone.
const BATCH: Load = Load([1_000, 8 << 20, 2_000]);
/// The most that may wait behind the commits in flight. A submission that does not fit is refused,
/// unless nothing is waiting.
const LINE: Load = Load([20_000, 128 << 20, 256_000]);
/// A larger submission counts as this many rows, so that it leaves room for others.
const MOST_ROWS: usize = 32_000;

/// Counts of items, of their bytes, and of the rows that they fan out to.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Load([usize; 3]);

impl Load {
    pub(super) fn new(items: usize, bytes: usize, rows: usize) -> Self {
        Self([items, bytes, rows.min(MOST_ROWS)])
    }

    fn with(self, other: Self, combine: fn(usize, usize) -> usize) -> Self {
        Self([0, 1, 2].map(|at| combine(self.0[at], other.0[at])))
    }

    fn fits(self, room: Self) -> bool {
        self.with(room, usize::min) == self
    }
}

/// Tenants take turns by the rows that they write: each submission gets the place where its tenant's
/// waiting rows would end if all tenants were served at one speed. So a small submission passes
/// another tenant's flood, and one tenant's keep their order.
pub(super) struct Line<T> {
    /// By place, and then by arrival.
    waiting: BTreeMap<(u64, u64), (T, Load, Option<Tenant>)>,
    load: Load,
    /// The load and the last place of each tenant that has something waiting.
    tenants: BTreeMap<Tenant, (Load, u64)>,
    /// The furthest place that a submission has left from.
    front: u64,
    arrivals: u64,
}

impl<T> Line<T> {
    pub(super) fn new() -> Self {
        let (waiting, tenants) = Default::default();
        Self { waiting, load: Load::default(), tenants, front: 0, arrivals: 0 }
    }

    pub(super) fn len(&self) -> usize {
        self.waiting.len()
    }

    /// Adds a submission if there is room. Part of the room is kept for tenants with little waiting.
    pub(super) fn try_push(&mut self, submission: T, load: Load, tenant: Option<Tenant>) -> bool {
        let own = tenant.as_ref().and_then(|tenant| self.tenants.get(tenant)).copied();
        let room = Load([0, 1, 2].map(|at| {
            let pool = Pool::new(LINE.0[at], self.load.0[at]);
            let holder = |held| Holder { held, is_moving: true, is_alone: false };
            own.map_or(pool.free, |(held, _)| pool.room_for(holder(held.0[at])))
        }));
        if !(self.waiting.is_empty() || load.fits(room)) {
            return false;
        }
        let (held, last) = own.unwrap_or((Load::default(), self.front));
        let mut place = last;
        if let Some(tenant) = &tenant {
            place += (load.0[0] + load.0[2]) as u64;
            self.tenants.insert(tenant.clone(), (held.with(load, usize::saturating_add), place));
        }
        self.load = self.load.with(load, usize::saturating_add);
        self.arrivals += 1;
        self.waiting.insert((place, self.arrivals), (submission, load, tenant));
        true
    }

    /// Takes the first submissions, as many as one commit carries.
    pub(super) fn pop_batch(&mut self) -> Vec<T> {
        let (mut batch, mut room) = (Vec::new(), BATCH);
        let mut served = BTreeSet::new();
        while let Some(((place, arrival), (submission, load, tenant))) = self.waiting.pop_first() {
            if !(batch.is_empty() || load.fits(room)) {
                // It opens the next commit, or a stream of small submissions could keep it out.
                let place = if served.contains(&tenant) { place } else { 0 };
                self.waiting.insert((place, arrival), (submission, load, tenant));
                break;
            }
            served.insert(tenant.clone());
            (self.front, room) = (self.front.max(place), room.with(load, usize::saturating_sub));
            self.load = self.load.with(load, usize::saturating_sub);
            if let Some(tenant) = tenant
                && let Some((held, _)) = self.tenants.get_mut(&tenant)
            {
                *held = held.with(load, usize::saturating_sub);
                if *held == Load::default() {
                    self.tenants.remove(&tenant);
                }
            }
            batch.push(submission);
        }
        batch
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_is_bounded_by_its_rows_and_holds_up_no_other_tenant() {
        let mut line = Line::new();
        let mut push = |name, rows| {
            line.try_push(name, Load::new(1, 100, rows), Some(Tenant::from_stored(name)))
        };
        assert_eq!((0..512).filter(|_| push("flood", 1_000)).count(), 192);
        assert!(push("quiet", 1) && push("quiet", 1));
        assert_eq!(line.pop_batch(), ["quiet", "quiet", "flood"]);
        assert_eq!(line.pop_batch(), ["flood", "flood"]);
    }

    #[test]
    fn a_stream_of_small_submissions_does_not_keep_a_large_one_out() {
        let mut line = Line::new();
        let push = |line: &mut Line<_>, name, rows| {
            assert!(line.try_push(name, Load::new(1, 100, rows), Some(Tenant::from_stored(name))));
        };
        push(&mut line, "large", 30_000);
        for expected in ["small", "large", "small"] {
            push(&mut line, "small", 0);
            assert_eq!(line.pop_batch()[0], expected);
        }
    }
}
