//! What this process does and has seen, until a housekeeper saves it for the others.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::{Counts, Signal, Subject};
use crate::time::{SystemClock, from_unix_micros, to_unix_micros};
use crate::{Clock, RefusalReason, SecretId, SourceHealth, SourceName};

const MINUTE_IN_MICROS: i64 = 60_000_000;

/// A process that saves nothing forgets its counts after this long.
const UNSAVED_FOR: Duration = Duration::from_hours(1);

/// Where this process counts what happens, so that no request costs a write of its own.
///
/// A store keeps one and shares it between its clones. Callers count; the store need not.
#[derive(Debug, Clone)]
pub struct Activity(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    clock: Arc<dyn Clock>,
    unsaved: Mutex<Unsaved>,
    roles: Mutex<BTreeMap<(SourceName, Role), usize>>,
    roles_changed: Signal,
}

/// What has happened since the last save.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Unsaved {
    /// The counts, by the start of their minute.
    pub counts: BTreeMap<(SystemTime, Subject), Counts>,
    /// What to merge into each source's health.
    pub health: BTreeMap<SourceName, SourceHealth>,
}

/// Something that happens to a source's request or event.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Happening {
    /// A new event was acknowledged.
    Accepted,
    /// A copy of a known event was acknowledged.
    Duplicate,
    /// A request got no success.
    Refused(RefusalReason),
    /// A handler succeeded.
    Handled,
    /// A handler failed, and the event will run again.
    Retried,
    /// A handler failed for the last time.
    Dead,
}

/// What a running process does for a source.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// It takes the source's requests.
    Receiver {
        /// Whether it handles them while the provider waits.
        is_inline: bool,
        /// Its secrets, in order. There are none if it looks them up for each request.
        secrets: Vec<SecretId>,
    },
    /// It handles the source's stored events.
    Worker,
}

/// The process has a [`Role`] until this is dropped.
#[derive(Debug)]
#[must_use]
pub struct Announcement {
    activity: Activity,
    role: (SourceName, Role),
}

impl Default for Activity {
    fn default() -> Self {
        Self::with_clock(Arc::new(SystemClock))
    }
}

impl Activity {
    /// An activity that dates what happens by this clock.
    pub fn with_clock(clock: Arc<dyn Clock>) -> Self {
        Self(Arc::new(Shared {
            clock,
            unsaved: Mutex::default(),
            roles: Mutex::default(),
            roles_changed: Signal::default(),
        }))
    }

    /// Counts what has happened so many times, and takes it into the source's health.
    pub fn count(&self, source: &SourceName, what: Happening, times: u64) {
        let (mut unsaved, now) = (lock(&self.0.unsaved), self.0.clock.now());
        unsaved.health.entry(source.clone()).or_default().record(what, now);
        let mut counts = Counts::default();
        *match what {
            Happening::Accepted => &mut counts.accepted,
            Happening::Duplicate => &mut counts.duplicate,
            Happening::Refused(_) => &mut counts.refused,
            Happening::Handled => &mut counts.handled,
            Happening::Retried => &mut counts.retried,
            Happening::Dead => &mut counts.dead,
        } = times;
        unsaved.add(Subject::Everything, counts, now);
        unsaved.add(Subject::Source(source.clone()), counts, now);
        if let Happening::Refused(reason) = what {
            unsaved.add(Subject::Refusals(source.clone(), reason), counts, now);
        }
    }

    /// Counts a delivery that has succeeded, or used up its attempts.
    pub fn count_delivery(&self, has_succeeded: bool) {
        let (delivered, failed) = (u64::from(has_succeeded), u64::from(!has_succeeded));
        let counts = Counts { delivered, failed, ..Counts::default() };
        lock(&self.0.unsaved).add(Subject::Everything, counts, self.0.clock.now());
    }

    /// Adds to the source's health. `note` gets the present time.
    pub fn note(&self, source: &SourceName, note: impl FnOnce(&mut SourceHealth, SystemTime)) {
        note(lock(&self.0.unsaved).health.entry(source.clone()).or_default(), self.0.clock.now());
    }

    /// A copy of what has not been taken yet.
    pub fn peek(&self) -> Unsaved {
        lock(&self.0.unsaved).clone()
    }

    /// Takes the counts, and starts again from zero.
    pub fn take_counts(&self) -> BTreeMap<(SystemTime, Subject), Counts> {
        std::mem::take(&mut lock(&self.0.unsaved).counts)
    }

    /// Takes what is to be merged into each source's health.
    pub fn take_health(&self) -> BTreeMap<SourceName, SourceHealth> {
        std::mem::take(&mut lock(&self.0.unsaved).health)
    }

    /// Says that this process has this role, for as long as the answer is kept.
    pub fn announce(&self, source: &SourceName, role: Role) -> Announcement {
        let role = (source.clone(), role);
        *lock(&self.0.roles).entry(role.clone()).or_default() += 1;
        self.0.roles_changed.raise();
        Announcement { activity: self.clone(), role }
    }

    /// The roles that this process has now.
    pub fn roles(&self) -> Vec<(SourceName, Role)> {
        lock(&self.0.roles).keys().cloned().collect()
    }

    /// Is raised when a role begins or ends.
    #[doc(hidden)]
    pub fn roles_changed(&self) -> &Signal {
        &self.0.roles_changed
    }
}

impl Drop for Announcement {
    fn drop(&mut self) {
        let mut roles = lock(&self.activity.0.roles);
        if let Some(holders @ 2..) = roles.remove(&self.role) {
            roles.insert(self.role.clone(), holders - 1);
        }
        self.activity.0.roles_changed.raise();
    }
}

impl Unsaved {
    fn add(&mut self, subject: Subject, counts: Counts, now: SystemTime) {
        let minute = from_unix_micros(to_unix_micros(now) / MINUTE_IN_MICROS * MINUTE_IN_MICROS);
        *self.counts.entry((minute, subject)).or_default() += counts;
        while let Some(oldest) = self.counts.first_entry()
            && oldest.key().0 + UNSAVED_FOR < minute
        {
            oldest.remove();
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
