use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};

/// A delivery's place in its schedule: which attempt this is since it was published or replayed.
///
/// It counts from 1, so a count of finished attempts cannot be passed for it by mistake.
///
/// ```
/// use webhook_core::Step;
///
/// assert_eq!(Step::FIRST.next().get(), 2);
/// assert_eq!(Step::new(0), None);
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Step(NonZeroU32);

impl Step {
    /// The first attempt.
    pub const FIRST: Self = Self(NonZeroU32::MIN);

    /// The step with this number, unless that is zero.
    pub fn new(number: u32) -> Option<Self> {
        NonZeroU32::new(number).map(Self)
    }

    /// The step after this one.
    #[must_use]
    pub const fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }

    /// Its number, from 1.
    pub const fn get(self) -> u32 {
        self.0.get()
    }
}
