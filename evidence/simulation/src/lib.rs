//! Runs the real receiver, worker and dispatcher over the model store, on virtual time.
//!
//! Each node has a paused runtime of its own, and the nodes take turns on one thread. So a crash
//! drops every task of a node, a stall stops them all, and a seed decides everything.

mod check;
mod customers;
mod handlers;
mod history;
mod link;
mod neighbours;
mod network;
mod node;
mod provider;
mod scenario;
mod sources;
mod world;

pub use check::Violation;
pub use history::Totals;
pub use link::Flaw;

/// The scene with neighbours costs more than all the rest of a seed, and varies far less.
const NEIGHBOURS_EVERY: u64 = 50;

/// What one seed led to.
#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Run {
    /// The promises that were broken.
    pub violations: Vec<Violation>,
    /// How much happened.
    pub totals: Totals,
    history: Vec<history::Entry>,
}

impl Run {
    /// Everything that happened, one line each.
    pub fn history(&self) -> impl Iterator<Item = String> {
        self.history.iter().map(|entry| format!("{:>9.3?} {:?}", entry.at, entry.step))
    }
}

/// Plays one seed, with a fault planted in the product if there is a `flaw`.
pub fn simulate(seed: u64, flaw: Option<Flaw>) -> Run {
    // The product's own jitter draws from this generator too.
    fastrand::seed(seed);
    let ending = world::World::new(flaw).play();
    let (mut violations, has_neighbours) =
        (check::all(&ending), seed.is_multiple_of(NEIGHBOURS_EVERY));
    if has_neighbours {
        violations.extend(check::waits(neighbours::longest_waits()));
    }
    Run { violations, totals: Totals::of(&ending.history, has_neighbours), history: ending.history }
}
