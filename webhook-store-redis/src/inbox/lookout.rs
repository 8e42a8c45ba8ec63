//! What this process knows of the heads of each partition's lines.
//!
//! Asking 256 partitions before every lease would cost more than the work itself. So each script
//! reports the lines that it has changed, and a sweep of all partitions finds what other processes
//! did. It is only a guide to where to ask: the partition's own script decides what is leased.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::Instant;
use webhook_core::SourceName;
use webhook_core::store::StoreError;

use super::Partitions;
use super::record::{REPLAY, Reader};
use super::scripts::{PEEK, Reply, all};

/// On a cluster, work that another process has left is seen at most this late.
const SWEEP_INTERVAL: Duration = Duration::from_millis(500);
/// How many turns of each line a script reports.
const WINDOW: usize = 16;

/// Sources, each with its turns as `heads_of` in `lua/partition.lua` packs them.
pub(super) type Heads = Vec<(String, Vec<u8>)>;

/// An event's place in line. Turns sort in the order in which they are leased.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Turn {
    is_replay: bool,
    due: i64,
    stamp: i64,
    pub(super) size: usize,
}

/// One source's first turns in one partition.
struct Sighting {
    /// By the partition's clock. Replies can overtake each other, and this tells the later one.
    at: i64,
    turns: Vec<Turn>,
}

#[derive(Default)]
struct Seen {
    sources: BTreeMap<SourceName, BTreeMap<usize, Sighting>>,
    /// When each partition was last swept, by its own clock.
    swept_at: Vec<i64>,
}

#[derive(Default)]
pub(super) struct Lookout {
    seen: Mutex<Seen>,
    last_sweep: tokio::sync::Mutex<Option<Instant>>,
    /// A process that only receives asks for no reports.
    is_watching: AtomicBool,
}

impl Partitions {
    /// Brings the lookout up to date. One partition is cheap enough to ask every time.
    pub(super) async fn sweep(&self) -> Result<(), StoreError> {
        let mut last = self.lookout.last_sweep.lock().await;
        if !self.layout.is_whole() {
            self.lookout.is_watching.store(true, Relaxed);
            if last.is_some_and(|at| at.elapsed() < SWEEP_INTERVAL) {
                return Ok(());
            }
        }
        let peeks = (0..self.layout.partitions()).map(|partition| self.walk(&PEEK, partition));
        let found = all(Vec::from_iter(peeks)).await?;
        self.lookout.seen().replace(found);
        *last = Some(Instant::now());
        Ok(())
    }
}

impl Lookout {
    pub(super) fn is_watching(&self) -> bool {
        self.is_watching.load(Relaxed)
    }

    pub(super) fn note(&self, partition: usize, at: i64, heads: Heads) {
        if !heads.is_empty() {
            self.seen().note(partition, at, heads);
        }
    }

    /// The sources that seem to have pending events, by name.
    pub(super) fn sources(&self) -> Vec<SourceName> {
        let seen = self.seen();
        let busy =
            seen.sources.iter().filter(|(_, all)| all.values().any(|it| !it.turns.is_empty()));
        busy.map(|(name, _)| name.clone()).collect()
    }

    /// How many of the source's turns are due, and when its first is.
    pub(super) fn outlook(&self, source: &SourceName, now: i64) -> Option<(usize, i64)> {
        let seen = self.seen();
        let sightings = seen.sources.get(source)?.values();
        let due = sightings.clone().map(|sighting| sighting.due(now).count()).sum();
        let first = sightings.flat_map(|sighting| &sighting.turns).map(|turn| turn.due).min()?;
        Some((due, if due > 0 { first.min(now) } else { first }))
    }

    /// The source's next due turns, each with its partition.
    ///
    /// A partition with a backlog gives its whole window at the turn of its first event. Strict order
    /// would cost a script for each event, just when there is most to do.
    pub(super) fn next(&self, source: &SourceName, limit: usize, now: i64) -> Vec<(usize, Turn)> {
        let (seen, mut ranked) = (self.seen(), Vec::new());
        for (partition, sighting) in seen.sources.get(source).into_iter().flatten() {
            let due = Vec::from_iter(sighting.due(now));
            for line in due.chunk_by(|one, next| one.is_replay == next.is_replay) {
                let has_backlog = line.len() >= WINDOW;
                let rank =
                    |turn: &Turn| (if has_backlog { line[0] } else { *turn }, *partition, *turn);
                ranked.extend(line.iter().map(rank));
            }
        }
        drop(seen);
        if limit < ranked.len() {
            ranked.select_nth_unstable(limit);
            ranked.truncate(limit);
        }
        ranked.sort_unstable();
        ranked.into_iter().map(|(_, partition, turn)| (partition, turn)).collect()
    }

    fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Sighting {
    /// What was due by its partition's clock stays due, even if that runs ahead of `now`.
    fn due(&self, now: i64) -> impl Iterator<Item = Turn> {
        let now = now.max(self.at);
        self.turns.iter().copied().filter(move |turn| turn.due <= now)
    }
}

impl Seen {
    fn note(&mut self, partition: usize, at: i64, heads: Heads) {
        if self.swept_at.get(partition).is_some_and(|swept_at| at < *swept_at) {
            return;
        }
        for (source, packed) in heads {
            let sightings = self.sources.entry(SourceName::from_stored(&source)).or_default();
            if sightings.get(&partition).is_none_or(|known| known.at <= at) {
                sightings.insert(partition, Sighting { at, turns: turns(&packed) });
            }
        }
    }

    /// Takes in a sweep, and keeps only the sightings that are later than it.
    fn replace(&mut self, sweep: Vec<Reply<Heads>>) {
        let before = std::mem::replace(&mut self.swept_at, sweep.iter().map(|it| it.now).collect());
        // After a failover, a partition's clock may have gone back.
        let is_later = |partition: usize, at| {
            let now = sweep[partition].now;
            at > now && before.get(partition).is_none_or(|before| *before <= now)
        };
        self.sources.retain(|_, sightings| {
            sightings.retain(|partition, sighting| is_later(*partition, sighting.at));
            !sightings.is_empty()
        });
        for (partition, Reply { now, answer }) in sweep.into_iter().enumerate() {
            self.note(partition, now, answer);
        }
    }
}

fn turns(packed: &[u8]) -> Vec<Turn> {
    let mut packed = Reader(packed);
    let turn = || {
        let ([line], due, stamp) = (packed.array()?, packed.number()?, packed.number()?);
        Some(Turn { is_replay: line == REPLAY, due, stamp, size: packed.count()? as usize })
    };
    let mut turns = Vec::from_iter(std::iter::from_fn(turn));
    turns.sort_unstable();
    turns
}
