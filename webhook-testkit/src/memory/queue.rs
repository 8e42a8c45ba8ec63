use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

/// A record's place in line: longest due first, then by arrival.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Turn {
    pub(super) due: SystemTime,
    pub(super) sequence: i64,
}

/// One line for each source, or for each endpoint.
pub(super) struct Queue<Name>(BTreeMap<Name, BTreeSet<Turn>>);

impl<Name> Default for Queue<Name> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<Name: Ord + Clone> Queue<Name> {
    pub(super) fn insert(&mut self, name: &Name, turn: Turn) {
        self.0.entry(name.clone()).or_default().insert(turn);
    }

    pub(super) fn remove(&mut self, name: &Name, turn: Turn) {
        if let Some(line) = self.0.get_mut(name) {
            line.remove(&turn);
        }
    }

    /// The names of the lines, in order.
    pub(super) fn names(&self) -> impl Iterator<Item = &Name> {
        self.0.keys()
    }

    pub(super) fn line(&self, name: &Name) -> impl Iterator<Item = Turn> {
        self.0.get(name).into_iter().flatten().copied()
    }

    /// Takes the first turn of these lines, if it is due.
    pub(super) fn pop_due(&mut self, names: &[Name], now: SystemTime) -> Option<Turn> {
        let heads = names.iter().filter_map(|name| Some((*self.0.get(name)?.first()?, name)));
        let (turn, name) = heads.min().filter(|(turn, _)| turn.due <= now)?;
        self.remove(name, turn);
        Some(turn)
    }

    /// Moves the head of each line to the other queue.
    pub(super) fn move_heads_to(&mut self, other: &mut Self) {
        for (name, line) in &mut self.0 {
            if let Some(turn) = line.pop_first() {
                other.insert(name, turn);
            }
        }
    }
}
