//! What is remembered of a source's latest requests and attempts, and when that is an alarm.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::store::Happening;
use crate::{RefusalReason, SecretId};

/// A wrong secret looks like a stranger's junk, and some providers send one bad signature on
/// purpose. So it takes this many refusals to raise an alarm.
const REPEATED: u64 = 3;

/// How long an alarm lasts without an accepted event or a further refusal. It outlasts a holiday,
/// since not every provider tries again.
const ALARM_LASTS: Duration = Duration::from_hours(7 * 24);

/// How long the refusal of an authentic request is an alarm although others are accepted.
const LOSS_LASTS: Duration = Duration::from_hours(1);

/// The most secrets, and the most unknown names, that are remembered.
const MOST_REMEMBERED: usize = 10;

/// The latest news of a source. Each process [merges](Self::merge) its own into the stored one.
/// It holds nothing of any event.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct SourceHealth {
    /// When an event was last acknowledged, be it new or a copy.
    pub last_accepted_at: Option<SystemTime>,
    /// When a handler last succeeded.
    pub last_handled_at: Option<SystemTime>,
    /// The refusals since an event was last acknowledged.
    pub refusals: BTreeMap<RefusalReason, Streak>,
    /// The failed attempts since a handler last succeeded.
    pub failures: Option<Streak>,
    /// The name of each mistake that explained a refused signature, and when it last did.
    pub mistakes: BTreeMap<String, SystemTime>,
    /// When each secret last matched.
    pub secrets: BTreeMap<SecretId, SystemTime>,
    /// For [`SourceName::UNKNOWN`](crate::SourceName::UNKNOWN), when each name was last asked for.
    pub unknown_names: BTreeMap<String, SystemTime>,
}

/// Troubles of one kind with no success between them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Streak {
    /// When the first came.
    pub since: SystemTime,
    /// When the last came.
    pub last_at: SystemTime,
    /// How many there are. It is zero once a success has followed them.
    pub count: u64,
}

impl Streak {
    fn one(now: SystemTime) -> Self {
        Self { since: now, last_at: now, count: 1 }
    }

    /// What is left of it if some process had a success at this time.
    fn after(self, success: Option<SystemTime>) -> Self {
        match success {
            Some(at) if self.last_at < at => Self { count: 0, ..self },
            Some(at) if self.since < at => {
                Self { since: self.last_at, count: self.count.min(1), ..self }
            }
            _ => self,
        }
    }

    fn and(self, other: Self) -> Self {
        let unbroken = [self, other].into_iter().filter(|streak| streak.count > 0);
        // Troubles among successes are one spell for as long as each soon follows the last.
        let (earlier, later) =
            if self.last_at <= other.last_at { (self, other) } else { (other, self) };
        let is_one_spell = later.since < earlier.last_at + LOSS_LASTS;
        let spell = if is_one_spell { earlier.since.min(later.since) } else { later.since };
        Self {
            since: unbroken.map(|streak| streak.since).min().unwrap_or(spell),
            last_at: self.last_at.max(other.last_at),
            count: self.count.saturating_add(other.count),
        }
    }
}

impl SourceHealth {
    /// Takes in what has just happened.
    pub fn record(&mut self, what: Happening, now: SystemTime) {
        let one = Streak::one(now);
        match what {
            Happening::Accepted | Happening::Duplicate => {
                self.last_accepted_at = Some(now);
                self.refusals.values_mut().for_each(|streak| streak.count = 0);
            }
            Happening::Refused(reason) => {
                self.refusals.entry(reason).and_modify(|it| *it = it.and(one)).or_insert(one);
            }
            Happening::Handled => (self.last_handled_at, self.failures) = (Some(now), None),
            Happening::Retried | Happening::Dead => {
                self.failures = Some(self.failures.map_or(one, |streak| streak.and(one)));
            }
        }
    }

    /// Remembers a name that a request asked for and no source has.
    #[doc(hidden)]
    pub fn record_unknown_name(&mut self, name: &str, now: SystemTime) {
        merge_times(&mut self.unknown_names, [(name.to_owned(), now)]);
    }

    /// Adds what another process has seen, before or after this.
    pub fn merge(&mut self, other: Self) {
        self.last_accepted_at = self.last_accepted_at.max(other.last_accepted_at);
        self.last_handled_at = self.last_handled_at.max(other.last_handled_at);
        for (reason, streak) in std::mem::take(&mut self.refusals).into_iter().chain(other.refusals)
        {
            let streak = streak.after(self.last_accepted_at);
            self.refusals.entry(reason).and_modify(|it| *it = it.and(streak)).or_insert(streak);
        }
        let failures = self.failures.into_iter().chain(other.failures);
        let failures = failures.map(|streak| streak.after(self.last_handled_at));
        self.failures = failures.reduce(Streak::and).filter(|streak| streak.count > 0);
        merge_times(&mut self.mistakes, other.mistakes);
        merge_times(&mut self.secrets, other.secrets);
        merge_times(&mut self.unknown_names, other.unknown_names);
    }

    /// The reason for which the provider's own requests are probably refused, and since when.
    pub fn alarm(&self, now: SystemTime) -> Option<(RefusalReason, SystemTime)> {
        use RefusalReason::*;
        let is_telling = |reason| !matches!(reason, Visit | InFlight | UnknownSource);
        let all = self.refusals.iter().map(|(&reason, &streak)| (reason, streak));
        let unbroken = all.clone().filter(|(reason, streak)| {
            is_telling(*reason) && streak.count > 0 && now < streak.last_at + ALARM_LASTS
        });
        let is_repeated = unbroken.clone().map(|(_, streak)| streak.count).sum::<u64>() >= REPEATED;
        // Only a request that has proved authentic gets as far as these.
        let authentic = unbroken.clone().filter(|(it, _)| matches!(it, Store | HandlerFailed));
        let lost = all.filter(|(reason, streak)| match reason {
            TooOld | TooNew => self.is_loss_recent(streak.last_at, now),
            BadSignature | MissingHeader | MalformedHeader => self.mistake(now).is_some(),
            _ => false,
        });
        // What is known to be authentic comes first, so that junk cannot hide it.
        let weight = |(_, streak): &(RefusalReason, Streak)| (streak.count, streak.last_at);
        let known = authentic.chain(lost).max_by_key(weight);
        let (reason, streak) = known.or(unbroken.filter(|_| is_repeated).max_by_key(weight))?;
        Some((reason, streak.since))
    }

    /// The name of the mistake that has lately made an authentic request fail its check.
    pub fn mistake(&self, now: SystemTime) -> Option<&str> {
        let (name, &at) = self.mistakes.iter().max_by_key(|(_, at)| **at)?;
        self.is_loss_recent(at, now).then_some(name)
    }

    /// Whether anything has come of the source for as long as an alarm lasts.
    pub fn is_recent(&self, now: SystemTime) -> bool {
        let refused = self.refusals.values().map(|streak| streak.last_at);
        refused.chain(self.last_accepted_at).any(|at| now < at + ALARM_LASTS)
    }

    fn is_loss_recent(&self, at: SystemTime, now: SystemTime) -> bool {
        now < at + if self.last_accepted_at > Some(at) { LOSS_LASTS } else { ALARM_LASTS }
    }
}

/// Keeps the later time of each, and forgets the oldest past [`MOST_REMEMBERED`].
fn merge_times<K: Ord + Clone>(
    times: &mut BTreeMap<K, SystemTime>,
    more: impl IntoIterator<Item = (K, SystemTime)>,
) {
    for (key, time) in more {
        times.entry(key).and_modify(|known| *known = time.max(*known)).or_insert(time);
    }
    while times.len() > MOST_REMEMBERED
        && let Some((oldest, _)) = times.iter().min_by_key(|(_, time)| **time)
    {
        times.remove(&oldest.clone());
    }
}
