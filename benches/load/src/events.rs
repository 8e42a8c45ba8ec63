//! Events with random ids, of 1 KiB unless other payloads are given.

use std::path::Path;
use std::sync::OnceLock;
use std::{fmt, fs};

use anyhow::{Result, ensure};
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

static PAYLOADS: OnceLock<Vec<Vec<u8>>> = OnceLock::new();

/// Makes each file in this folder a payload, in place of the generated ones.
pub(crate) fn use_payloads_in(folder: &Path) -> Result<()> {
    let files: Vec<_> =
        folder.read_dir()?.map(|file| fs::read(file?.path())).collect::<Result<_, _>>()?;
    ensure!(!files.is_empty(), "the folder of payloads is empty");
    PAYLOADS.get_or_init(|| files);
    Ok(())
}

pub(crate) fn payloads() -> &'static [Vec<u8>] {
    PAYLOADS.get_or_init(|| (0..64).map(|_| workload::payload(KIB).into()).collect())
}

/// One of a few payloads that were made beforehand.
pub(crate) fn payload() -> &'static [u8] {
    &payloads()[fastrand::usize(..payloads().len())]
}

/// A new event, for rows that go to the store without HTTP.
pub(crate) fn event(source: &str) -> TestEvent {
    TestEvent::new(source, workload::random_id()).event_type(EVENT_TYPE).payload(payload())
}
