mod verdict;
mod version;

use std::fmt;
use std::sync::Arc;

pub use self::verdict::{Mark, Verdict};
pub use self::version::Version;
use crate::field::FieldReader;
use crate::json::Picker;
use crate::{Arrival, ConfigError, Field, Key};

type Locate = dyn Fn(&Arrival) -> Option<(String, Option<Version>)> + Send + Sync;
type Rank = dyn Fn(&Arrival) -> i64 + Send + Sync;

/// Names the object that an event is about, and the version of it that the event carries.
///
/// Events of one object run one at a time, and one that is older than another that already ran
/// is skipped. That is right for snapshots and wrong for deltas, so no source has it by default.
#[derive(Clone)]
pub struct Order {
    rule: Rule,
    tie_breaker: Option<Arc<Rank>>,
}

#[derive(Clone)]
enum Rule {
    Fields { object: Field, version: Field },
    Closure(Arc<Locate>),
}

impl Order {
    /// Reads both from JSON pointers. The version is a 64-bit integer or an RFC 3339 time; an
    /// event with neither is [`Verdict::Unordered`].
    pub fn by_pointers(object: &str, version: &str) -> Self {
        Self::by_fields(Field::json(object), Field::json(version))
    }

    /// Like [`Order::by_pointers`], where a header or a form holds one of them.
    pub fn by_fields(object: Field, version: Field) -> Self {
        Self { rule: Rule::Fields { object, version }, tie_breaker: None }
    }

    /// Asks a closure for the object's id and the version. `None` means that the event is about
    /// no object. The closure runs before the event is stored, so it must be quick.
    pub fn by(
        locate: impl Fn(&Arrival) -> Option<(String, Option<Version>)> + Send + Sync + 'static,
    ) -> Self {
        Self { rule: Rule::Closure(Arc::new(locate)), tie_breaker: None }
    }

    /// Settles ties: of two events with one version, that with the higher rank is newer. Events
    /// that share the rank too stay [`Verdict::Tied`].
    #[must_use]
    pub fn tie_breaker(mut self, rank: impl Fn(&Arrival) -> i64 + Send + Sync + 'static) -> Self {
        self.tie_breaker = Some(Arc::new(rank));
        self
    }

    pub(crate) fn register(&self, picker: &mut Picker) -> Result<(), ConfigError> {
        match &self.rule {
            Rule::Fields { object, version } => {
                object.register(picker).and(version.register(picker))
            }
            Rule::Closure(_) => Ok(()),
        }
    }

    pub(crate) fn place(&self, fields: &FieldReader<'_>, arrival: &Arrival) -> Option<Position> {
        let object_key =
            |id: &[u8]| Key::object(&arrival.envelope.tenant, &arrival.envelope.source, id);
        let (object, version) = match &self.rule {
            Rule::Fields { object, version } => {
                let version = fields.read(version);
                let version =
                    version.and_then(|text| std::str::from_utf8(&text).ok()?.parse().ok());
                (object_key(&fields.read(object)?), version)
            }
            Rule::Closure(locate) => {
                let (id, version) = locate(arrival)?;
                (object_key(id.as_bytes()), version)
            }
        };
        let ranked = |version: Version| match &self.tie_breaker {
            Some(rank) => version.with_rank(rank(arrival)),
            None => version,
        };
        Some(Position::new(object, version.map(ranked)))
    }
}

impl fmt::Debug for Order {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Order").finish_non_exhaustive()
    }
}

/// An event's place among the events of its object.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Position {
    /// The object.
    pub object: Key,
    /// The version of it that the event carries.
    pub version: Option<Version>,
}

impl Position {
    /// The place of an event about this object.
    pub fn new(object: Key, version: Option<Version>) -> Self {
        Self { object, version }
    }
}
