mod placer;
mod verdict;
mod version;

use std::fmt;
use std::sync::Arc;

pub(crate) use self::placer::Placer;
pub use self::verdict::{Mark, Verdict};
pub use self::version::Version;
use crate::{Arrival, Field, Key};

type Locate = dyn Fn(&Arrival) -> Option<(String, Option<Version>)> + Send + Sync;
type Rank = dyn Fn(&Arrival) -> i64 + Send + Sync;

/// Names the object that an event is about, and the version of it that the event carries.
///
/// Events of one object run one at a time, and one that is older than another that already ran
/// is skipped. That is right for snapshots and wrong for deltas, so no source has it by default,
/// and an order names the [types](Order::types) that are snapshots.
///
/// ```
/// let order = webhook_core::Order::by_pointers("/data/id", "/data/version")
///     .types(["contact.created", "contact.updated"]);
/// ```
#[derive(Clone)]
pub struct Order {
    rule: Rule,
    types: Option<Vec<String>>,
    scope: Vec<Field>,
    tie_breaker: Option<Arc<Rank>>,
}

#[derive(Clone)]
enum Rule {
    Fields { object: Field, version: Field },
    Closure(Arc<Locate>),
}

impl Order {
    fn new(rule: Rule) -> Self {
        Self { rule, types: None, scope: Vec::new(), tie_breaker: None }
    }

    /// Reads both from JSON pointers. The version is a number or a time, in any form that
    /// [`Version`] reads; an event with neither is [`Verdict::Unordered`].
    pub fn by_pointers(object: &str, version: &str) -> Self {
        Self::by_fields(Field::json(object), Field::json(version))
    }

    /// Like [`Order::by_pointers`], where a header or a form holds one of them.
    pub fn by_fields(object: Field, version: Field) -> Self {
        Self::new(Rule::Fields { object, version })
    }

    /// Asks a closure for the object's id and the version. `None` means that the event is about
    /// no object. The closure runs before the event is stored, so it must be quick.
    pub fn by(
        locate: impl Fn(&Arrival) -> Option<(String, Option<Version>)> + Send + Sync + 'static,
    ) -> Self {
        Self::new(Rule::Closure(Arc::new(locate)))
    }

    /// The [patterns](crate::Pattern) of the types that carry the whole object, so that a newer
    /// one makes an older one needless. Events of other types belong to no object, and are never
    /// skipped. Leave out every type that you act on in itself, such as a payment.
    ///
    /// [`Source::order`](crate::Source::order) checks the patterns, and requires some if the
    /// provider's events have types.
    #[must_use]
    pub fn types(mut self, patterns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.types = Some(patterns.into_iter().map(|text| text.as_ref().to_owned()).collect());
        self
    }

    /// Compares versions only among events that agree on these fields, such as an account's id.
    /// They are added to [those that the provider names](crate::Provider::object_scope).
    #[must_use]
    pub fn scope(mut self, fields: impl IntoIterator<Item = Field>) -> Self {
        self.scope = fields.into_iter().collect();
        self
    }

    /// Settles ties: of two events with one version, that with the higher rank is newer. Events
    /// that share the rank too stay [`Verdict::Tied`].
    #[must_use]
    pub fn tie_breaker(mut self, rank: impl Fn(&Arrival) -> i64 + Send + Sync + 'static) -> Self {
        self.tie_breaker = Some(Arc::new(rank));
        self
    }
}

impl fmt::Debug for Order {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Order").finish_non_exhaustive()
    }
}

/// An event's place among the events of its object.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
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
