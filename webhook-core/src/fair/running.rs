//! What a scheduler remembers: the jobs that are running, and which lanes have lately finished one.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{AddAssign, SubAssign};
use std::time::{Duration, Instant};

/// A lane counts as moving for between one and two of these after a success.
const MEMORY: Duration = Duration::from_secs(1);

/// Slots, and the bytes of the payloads in them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Load {
    /// One for each job.
    pub slots: usize,
    /// The payloads' sizes together.
    pub bytes: usize,
}

/// What some jobs hold, and how much of that is for failing lanes.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Usage {
    pub(super) all: Load,
    pub(super) failing: Load,
}

impl Usage {
    pub(super) fn of_one(bytes: usize, is_failing: bool) -> Self {
        let all = Load { slots: 1, bytes };
        Self { all, failing: if is_failing { all } else { Load::default() } }
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        for (load, more) in [(&mut self.all, more.all), (&mut self.failing, more.failing)] {
            load.slots += more.slots;
            load.bytes += more.bytes;
        }
    }
}

impl SubAssign for Usage {
    fn sub_assign(&mut self, less: Self) {
        for (load, less) in [(&mut self.all, less.all), (&mut self.failing, less.failing)] {
            load.slots = load.slots.saturating_sub(less.slots);
            load.bytes = load.bytes.saturating_sub(less.bytes);
        }
    }
}

/// The groups, or the members, that are at work.
#[derive(Debug, Clone)]
pub(super) struct Running<K> {
    /// Only those that have a job running.
    pub(super) usage: BTreeMap<K, Usage>,
    /// Those that had a success in this period, and in the one before. Whole periods are forgotten
    /// at once, so that thousands of quick lanes cost no sweep.
    moved: [BTreeSet<K>; 2],
    period_began: Instant,
}

impl<K: Ord + Clone> Running<K> {
    pub(super) fn new(now: Instant) -> Self {
        Self { usage: BTreeMap::new(), moved: Default::default(), period_began: now }
    }

    pub(super) fn advance(&mut self, now: Instant) {
        let age = now.saturating_duration_since(self.period_began);
        if age >= MEMORY {
            let last = std::mem::take(&mut self.moved[0]);
            self.moved[1] = if age < 2 * MEMORY { last } else { BTreeSet::new() };
            self.period_began = now;
        }
    }

    pub(super) fn start(&mut self, key: &K, job: Usage) {
        *self.usage.entry(key.clone()).or_default() += job;
    }

    pub(super) fn end(&mut self, key: &K, job: Usage, has_succeeded: bool) {
        if let Some(usage) = self.usage.get_mut(key) {
            *usage -= job;
            if usage.all.slots == 0 {
                self.usage.remove(key);
            }
        }
        if has_succeeded {
            self.moved[0].insert(key.clone());
        }
    }

    pub(super) fn party(&self, key: &K) -> Party {
        let mut at_work = self.usage.keys().chain(self.moved.iter().flatten());
        Party {
            usage: self.usage.get(key).copied().unwrap_or_default(),
            is_moving: self.moved.iter().any(|period| period.contains(key)),
            is_alone: at_work.all(|other| other == key),
        }
    }
}

/// One group or member, as the pools see it.
#[derive(Debug, Clone, Copy)]
pub(super) struct Party {
    pub(super) usage: Usage,
    pub(super) is_moving: bool,
    pub(super) is_alone: bool,
}
