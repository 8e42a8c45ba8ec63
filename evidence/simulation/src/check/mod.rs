//! Reads a history, and the store that it left, against the promises.

mod checker;
mod pacing;
mod receiving;
mod sending;

use std::time::Duration;

use self::checker::Checker;
pub use self::checker::Violation;
use crate::neighbours::LONGEST_WAIT;
use crate::world::Ending;

pub(crate) fn all(ending: &Ending) -> Vec<Violation> {
    let mut checker = Checker { ending, violations: Vec::new() };
    checker.require("R6", ending.came_to_rest, "the work", "did not finish after the faults");
    checker.receiving();
    checker.sending();
    checker.pacing();
    checker.shutdowns();
    checker.violations
}

/// Bounds how long a healthy source's event, and a healthy tenant's, waited beside bad neighbours.
pub(crate) fn waits(longest: [Duration; 2]) -> Vec<Violation> {
    let late = ["R12", "S12"].into_iter().zip(longest).filter(|(_, wait)| *wait > LONGEST_WAIT);
    let violation =
        |(promise, wait)| Violation { promise, detail: format!("an event waited {wait:?}") };
    late.map(violation).collect()
}
