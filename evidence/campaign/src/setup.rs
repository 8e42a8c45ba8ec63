//! The plan of a run, and what the stages and the nodes that they start must agree on.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use webhook_kit::{AddressPolicy, SealingKeys, Secret};

pub(crate) const NODES: usize = 3;
pub(crate) const LEASE: Duration = Duration::from_secs(2);
pub(crate) const SECRETS_VARIABLE: &str = "CAMPAIGN_SECRETS";
pub(crate) const STORE_VARIABLE: &str = "CAMPAIGN_STORE";
pub(crate) const SECRET: &str = "whsec_dGhlLWZhdWx0LWNhbXBhaWducy1vd24tc2VjcmV0";
pub(crate) const SEALING_KEY: &str = "b25seSBhIGNhbXBhaWduIHNlYWxzIHdpdGggdGhpcyE=";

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
    pub(crate) stage: String,
    pub(crate) events: u32,
    pub(crate) faults: usize,
    pub(crate) flaw: Option<Flaw>,
    pub(crate) logs: Option<PathBuf>,
    pub(crate) old_binary: Option<PathBuf>,
    pub(crate) new_binary: Option<PathBuf>,
}

impl Plan {
    /// Reports progress. Stages run side by side, so each line names its own.
    pub(crate) fn say(&self, progress: impl Display) {
        eprintln!("{}: {progress}", self.stage);
    }

    /// Creates the folder for this stage's logs.
    pub(crate) fn logs_or(&self, scratch: &Path) -> Result<PathBuf> {
        let logs = self.logs.as_deref().unwrap_or(scratch).join(&self.stage);
        std::fs::create_dir_all(&logs).context("cannot create the folder for logs")?;
        Ok(logs)
    }
}

pub(crate) fn loopback() -> Result<AddressPolicy> {
    Ok(AddressPolicy::default().allow("127.0.0.0/8")?)
}

pub(crate) fn sealing_keys() -> Result<SealingKeys> {
    Ok(SealingKeys::new([Secret::new(SEALING_KEY)])?)
}
