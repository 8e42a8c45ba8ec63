//! Stores keep attempts by delivery, so an attempt's id says which of whose it is.

use std::fmt;

/// Ids are ordered by time.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct AttemptId {
    pub(super) micros: i64,
    pub(super) delivery: i64,
    pub(super) earlier_attempts: usize,
}

impl AttemptId {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let mut parts =
            text.strip_prefix("atmpt_")?.split('x').map(|it| u64::from_str_radix(it, 16).ok());
        let mut next = || i64::try_from(parts.next()??).ok().filter(|number| *number < i64::MAX);
        Some(Self {
            micros: next()?,
            delivery: next()?,
            earlier_attempts: next()?.try_into().ok()?,
        })
    }

    /// Its place in a list that goes delivery by delivery.
    pub(super) fn by_delivery(self) -> (i64, usize) {
        (self.delivery, self.earlier_attempts)
    }
}

impl fmt::Display for AttemptId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "atmpt_{:014x}x{:x}x{:x}", self.micros, self.delivery, self.earlier_attempts)
    }
}
