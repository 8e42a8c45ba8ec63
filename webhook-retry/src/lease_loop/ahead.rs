//! Jobs that are leased ahead of their slots.
//!
//! A loop with few slots and quick jobs would make a lease request for every few jobs, and a request
//! costs the store more than they do. So a lane that is finishing jobs quickly may lease about as many
//! more as it has just finished. They wait here, and each slot of that lane passes from job to job.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Mutex;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::Instant;

use super::{Lane, Slot, Work};
use crate::lock;

/// A lane's pace is the number of its jobs that succeeded in this time.
const WINDOW: Duration = Duration::from_millis(25);
/// At a slower pace, lease requests are a small part of the work.
const LEAST_PACE: usize = 16;
const MOST_WAITING: usize = 64;
/// A job that has had no slot for this long is handed back, since its lane has turned slow.
pub(super) const PATIENCE: Duration = Duration::from_millis(250);

pub(super) struct Ahead<W: Work>(Mutex<BTreeMap<Lane<W>, Line<W>>>);

struct Line<W: Work> {
    waiting: VecDeque<oneshot::Sender<Slot<W>>>,
    /// How many slots the lane holds.
    slots: usize,
    /// When only this many are left waiting, one slot goes back to the loop, which then leases more.
    /// That is also how other lanes get their turn at it.
    refill_at: Option<usize>,
    window_began: Instant,
    /// In the last whole window, and in the present one.
    successes: [usize; 2],
}

impl<W: Work> Ahead<W> {
    pub(super) fn new() -> Self {
        Self(Mutex::default())
    }

    /// How many jobs the lane may lease beyond its slots.
    pub(super) fn room(&self, lane: &Lane<W>) -> usize {
        self.with_line(lane, |line| match line.pace() {
            ..LEAST_PACE => 0,
            pace => pace.min(MOST_WAITING).saturating_sub(line.waiting.len()),
        })
    }

    /// Counts a slot that the lane has been given.
    pub(super) fn hold(&self, lane: &Lane<W>) {
        self.with_line(lane, |line| line.slots += 1);
    }

    /// Puts a job in its lane's line.
    pub(super) fn join(&self, lane: &Lane<W>) -> oneshot::Receiver<Slot<W>> {
        let (giver, turn) = oneshot::channel();
        self.with_line(lane, |line| {
            line.waiting.push_back(giver);
            line.refill_at = Some(line.waiting.len() / 2);
        });
        turn
    }

    /// Gives the slot to the next job of its lane, or returns it for the loop.
    pub(super) fn pass_on(&self, mut slot: Slot<W>, is_quick_success: bool) -> Option<Slot<W>> {
        self.with_line(&slot.lane.clone(), |line| {
            line.pace();
            line.successes[1] += usize::from(is_quick_success);
            let is_low = |at: &mut usize| line.waiting.len() <= *at && line.slots > 1;
            if line.refill_at.take_if(is_low).is_none() {
                while let Some(next) = line.waiting.pop_front() {
                    slot = next.send(slot).err()?;
                }
            }
            line.slots -= 1;
            Some(slot)
        })
    }

    fn with_line<T>(&self, lane: &Lane<W>, act: impl FnOnce(&mut Line<W>) -> T) -> T {
        let new = || Line {
            waiting: VecDeque::new(),
            slots: 0,
            refill_at: None,
            window_began: Instant::now(),
            successes: [0; 2],
        };
        act(lock(&self.0).entry(lane.clone()).or_insert_with(new))
    }
}

impl<W: Work> Line<W> {
    fn pace(&mut self) -> usize {
        let age = self.window_began.elapsed();
        if age >= WINDOW {
            let last = if age < 2 * WINDOW { self.successes[1] } else { 0 };
            (self.successes, self.window_began) = ([last, 0], Instant::now());
        }
        self.successes[0]
    }
}
