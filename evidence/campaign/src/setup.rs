//! The plan of a run, and what the stages and the nodes that they start must agree on.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use webhook_kit::{AddressPolicy, SealingKeys, Secret};

pub(crate) const NODES: usize = 3;
pub(crate) const LEASE: Duration = Duration::from_secs(2);
pub(crate) const SECRETS_VARIABLE: &str = "CAMPAIGN_SECRETS";
pub(crate) const STORE_VARIABLE: &str = "CAMPAIGN_STORE";

/// A mistake that receivers often make.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Flaw {
    /// Answer the sender while the commit is still on its way
    AcknowledgeBeforeCommit,
    /// Commit the ledger row without checking the lease
    NoFencing,
    /// Mark the event done, and then write the ledger row
    DoneBeforeEffect,
}

pub(crate) struct Plan {
    pub(crate) events: u32,
    pub(crate) faults: usize,
    pub(crate) flaw: Option<Flaw>,
    pub(crate) logs: Option<PathBuf>,
}

pub(crate) fn loopback() -> Result<AddressPolicy> {
    Ok(AddressPolicy::default().allow("127.0.0.0/8")?)
}

pub(crate) fn sealing_keys() -> Result<SealingKeys> {
    Ok(SealingKeys::new([Secret::new("b25seSBhIGNhbXBhaWduIHNlYWxzIHdpdGggdGhpcyE=")])?)
}
