//! Reads a history, and the store that it left, against the promises.

mod checker;
mod receiving;
mod sending;

use self::checker::Checker;
pub use self::checker::Violation;
use crate::world::Ending;

pub(crate) fn all(ending: &Ending) -> Vec<Violation> {
    let mut checker = Checker { ending, violations: Vec::new() };
    checker.require("R6", ending.came_to_rest, "the work", "did not finish after the faults");
    checker.receiving();
    checker.sending();
    checker.shutdowns();
    checker.violations
}
