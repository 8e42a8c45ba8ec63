//! What the checks of receiving and of sending share.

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

pub(super) struct Checker<'a> {
    pub(super) ending: &'a Ending,
    pub(super) violations: Vec<Violation>,
}

impl<'a> Checker<'a> {
    pub(super) fn require(
        &mut self,
        promise: &'static str,
        holds: bool,
        subject: &str,
        otherwise: &str,
    ) {
        if !holds {
            self.violations.push(Violation { promise, detail: format!("{subject} {otherwise}") });
        }
    }

    pub(super) fn steps(&self) -> impl Iterator<Item = &'a Step> + use<'a> {
        self.ending.history.iter().map(|entry| &entry.step)
    }

    pub(super) fn shutdowns(&mut self) {
        let bound = GRACE + Duration::from_secs(10) + LONGEST_TICK;
        for step in self.steps() {
            if let Step::ShutdownEnded { took, .. } = step {
                self.require("A3", *took <= bound, "a shutdown", "took too long");
            }
        }
    }
}
