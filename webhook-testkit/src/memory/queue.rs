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

    /// The lines that are not empty, by name, each with its first turn.
    pub(super) fn heads(&self) -> impl Iterator<Item = (&Name, Turn)> {
        self.0.iter().filter_map(|(name, line)| Some((name, *line.first()?)))
    }

    pub(super) fn line(&self, name: &Name) -> impl Iterator<Item = Turn> + use<'_, Name> {
        self.0.get(name).into_iter().flatten().copied()
    }

    pub(super) fn due(
        &self,
        name: &Name,
        now: SystemTime,
    ) -> impl Iterator<Item = i64> + use<'_, Name> {
        self.line(name).take_while(move |turn| turn.due <= now).map(|turn| turn.sequence)
    }

    /// Takes the first turn of this line, if it is due.
    pub(super) fn pop_due(&mut self, name: &Name, now: SystemTime) -> Option<Turn> {
        let turn = self.line(name).next().filter(|turn| turn.due <= now)?;
        self.remove(name, turn);
        Some(turn)
    }

    /// Moves the first turn of all to the other queue.
    pub(super) fn move_first_to(&mut self, other: &mut Self) {
        let first = self.heads().map(|(name, turn)| (turn, name.clone())).min();
        if let Some((turn, name)) = first {
            self.remove(&name, turn);
            other.insert(&name, turn);
        }
    }
}
