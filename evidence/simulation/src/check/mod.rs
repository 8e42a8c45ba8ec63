//! Reads a history, and the store that it left, against the promises.

mod receiving;
mod sending;

use std::fmt;
use std::time::Duration;

use crate::history::Step;
use crate::scenario::GRACE;
use crate::world::{Ending, LONGEST_TICK};

/// A promise that was broken.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Violation {
    /// Its number in the guarantees, such as `R3`.
    pub promise: &'static str,
    /// What was seen.
    pub detail: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.promise, self.detail)
    }
}

struct Checker<'a> {
    ending: &'a Ending,
    violations: Vec<Violation>,
}

impl<'a> Checker<'a> {
    fn require(&mut self, promise: &'static str, holds: bool, subject: &str, otherwise: &str) {
        if !holds {
            self.violations.push(Violation { promise, detail: format!("{subject} {otherwise}") });
        }
    }

    fn steps(&self) -> impl Iterator<Item = &'a Step> + use<'a> {
        self.ending.history.iter().map(|entry| &entry.step)
    }

    fn shutdowns(&mut self) {
        let bound = GRACE + Duration::from_secs(10) + LONGEST_TICK;
        for step in self.steps() {
            if let Step::ShutdownEnded { took, .. } = step {
                self.require("A3", *took <= bound, "a shutdown", "took too long");
            }
        }
    }
}

pub(crate) fn all(ending: &Ending) -> Vec<Violation> {
    let mut checker = Checker { ending, violations: Vec::new() };
    checker.require("R6", ending.came_to_rest, "the work", "did not finish after the faults");
    checker.receiving();
    checker.sending();
    checker.shutdowns();
    checker.violations
}
