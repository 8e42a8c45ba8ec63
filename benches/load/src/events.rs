//! Events of 1 KiB with random ids.

use std::fmt;
use std::sync::LazyLock;

use webhook_testkit::TestEvent;

use crate::workload::{self, KIB};

pub(crate) const SOURCE: &str = "bench";
/// The source or tenant that is a bad neighbour.
pub(crate) const NOISY: &str = "noisy";
pub(crate) const EVENT_TYPE: &str = "invoice.paid";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Id(u128);

impl Id {
    pub(crate) fn random() -> Self {
        Self(fastrand::u128(..))
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        u128::from_str_radix(text.strip_prefix("evt_")?, 16).ok().map(Self)
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "evt_{:032x}", self.0)
    }
}

/// One of a few payloads that were made beforehand.
pub(crate) fn payload() -> &'static [u8] {
    static PAYLOADS: LazyLock<[String; 64]> =
        LazyLock::new(|| std::array::from_fn(|_| workload::payload(KIB)));
    PAYLOADS[fastrand::usize(..PAYLOADS.len())].as_bytes()
}

/// A new event, for rows that go to the store without HTTP.
pub(crate) fn event(source: &str) -> TestEvent {
    TestEvent::new(source, workload::random_id()).event_type(EVENT_TYPE).payload(payload())
}
