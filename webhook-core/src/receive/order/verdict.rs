use std::cmp::Ordering;

use super::Version;
use crate::Key;

/// How an event's version compares with the highest of its object that has run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Verdict {
    /// It is the highest so far.
    Newer,
    /// A different event had the same version, so the order of the two is unknown. Fetch the
    /// current object instead of trusting the payload.
    Tied,
    /// A higher version has run. The event is skipped, unless the worker asks for stale ones or
    /// someone replays it after it was skipped.
    Stale,
    /// It has no object or no version, or is the first with a version of its kind after
    /// others of another.
    Unordered,
}

impl Verdict {
    /// Judges an event that is being leased by its object's marks, and answers with the mark to
    /// save, if one has moved. That replaces the mark of the same scope and kind.
    ///
    /// A retry keeps its verdict, unless another event has passed or equalled it meanwhile.
    ///
    /// Marks of other scopes count for nothing, and may be left out. A version with no scope
    /// stands in all of them, since it may have been stored before its source had scopes.
    pub fn judge(event: Key, version: Option<Version>, marks: &[Mark]) -> (Self, Option<Mark>) {
        let Some(version) = version else { return (Self::Unordered, None) };
        let shares_scope = |mark: &&Mark| {
            let (ours, theirs) = (version.scope(), mark.version.scope());
            ours == theirs || ours.is_empty() || theirs.is_empty()
        };
        let (mut tied, mut has_own_kind, mut has_other_kind) = (false, false, false);
        for mark in marks.iter().filter(shares_scope) {
            let order = version.compare(&mark.version);
            match order {
                Some(Ordering::Less) => return (Self::Stale, None),
                Some(Ordering::Equal) => tied |= mark.tied || mark.event != event,
                Some(Ordering::Greater) | None => {}
            }
            has_own_kind |= order.is_some();
            has_other_kind |= order.is_none();
        }
        let verdict = match tied {
            true => Self::Tied,
            false if has_other_kind && !has_own_kind => Self::Unordered,
            false => Self::Newer,
        };
        (verdict, Some(Mark::new(version, event, tied)).filter(|mark| !marks.contains(mark)))
    }

    /// The verdict in lower case.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Newer => "newer",
            Self::Tied => "tied",
            Self::Stale => "stale",
            Self::Unordered => "unordered",
        }
    }
}

/// What a store remembers of an object in one scope, for one kind of version. It stays until its
/// tenant is erased.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mark {
    /// The highest version that was leased.
    pub version: Version,
    /// The last event that was leased with that version.
    pub event: Key,
    /// Whether more than one event had that version.
    pub tied: bool,
}

impl Mark {
    /// A mark as a store saved it.
    pub fn new(version: Version, event: Key, tied: bool) -> Self {
        Self { version, event, tied }
    }
}
