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
    /// A higher version has run. The event is skipped unless the worker asks for stale ones.
    Stale,
    /// It has no object or no version, or its version is not of the kind that came before.
    Unordered,
}

impl Verdict {
    /// Judges an event that is being leased, and advances its object's mark.
    ///
    /// A retry keeps its verdict, unless another event has passed or equalled it meanwhile.
    pub fn judge(event: Key, version: Option<Version>, mark: &mut Option<Mark>) -> Self {
        let Some(version) = version else { return Self::Unordered };
        let tied = match mark.map(|mark| (version.partial_cmp(&mark.version), mark)) {
            None | Some((Some(Ordering::Greater), _)) => false,
            Some((Some(Ordering::Equal), mark)) => mark.tied || mark.event != event,
            Some((Some(Ordering::Less), _)) => return Self::Stale,
            Some((None, _)) => return Self::Unordered,
        };
        *mark = Some(Mark::new(version, event, tied));
        if tied { Self::Tied } else { Self::Newer }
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

/// What a store remembers of an object, for as long as it exists.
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
