use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use webhook_core::SourceName;

/// An event's place in line: longest due first, then by arrival.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Turn {
    pub(super) due: SystemTime,
    pub(super) sequence: i64,
}

/// One line for each source.
#[derive(Default)]
pub(super) struct Queue(BTreeMap<SourceName, BTreeSet<Turn>>);

impl Queue {
    pub(super) fn insert(&mut self, source: &SourceName, turn: Turn) {
        self.0.entry(source.clone()).or_default().insert(turn);
    }

    pub(super) fn remove(&mut self, source: &SourceName, turn: Turn) {
        if let Some(line) = self.0.get_mut(source) {
            line.remove(&turn);
        }
    }

    /// Takes the first turn of these sources, if it is due.
    pub(super) fn pop_due(&mut self, sources: &[SourceName], now: SystemTime) -> Option<Turn> {
        let heads = sources.iter().filter_map(|name| Some((*self.0.get(name)?.first()?, name)));
        let (turn, source) = heads.min().filter(|(turn, _)| turn.due <= now)?;
        self.remove(source, turn);
        Some(turn)
    }

    /// Moves the head of each line to the other queue.
    pub(super) fn move_heads_to(&mut self, other: &mut Self) {
        for (source, line) in &mut self.0 {
            if let Some(turn) = line.pop_first() {
                other.insert(source, turn);
            }
        }
    }
}
