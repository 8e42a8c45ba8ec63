#![doc = include_str!("../README.md")]

mod backoff;
mod batcher;
mod claims;
mod error;
mod follow_up;
mod guarded;
mod housekeeper;
mod intake;
mod lease_loop;
mod metric_help;
mod notices;
mod send;
mod source_report;
pub mod trace;
mod worker;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use webhook_core::ConfigError;
use webhook_core::time::LONGEST_WAIT;

pub use claims::{ClaimOutcome, ClaimPolicy, once, try_once};
pub use error::RunError;
pub use follow_up::follow_up_in;
pub use housekeeper::Housekeeper;
pub use intake::Intake;
pub use metric_help::describe_metrics;
pub use send::{
    AddressPolicy, Catalogue, Directory, Dispatcher, EndpointChange, EndpointField, Endpoints,
    EventDefinition, InvalidInput, NewEndpoint, Publisher, SealingKeys, SendError, TenantDetails,
    TenantProfile,
};
pub use source_report::SourceReport;
pub use worker::{TransactionalHandler, TypedTransactionalHandler, Worker};

fn new_id(prefix: &str) -> String {
    format!("{prefix}_{}", uuid::Uuid::now_v7().simple())
}

/// No lock here is held across code that could leave its data half-changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn check_duration(setting: &str, value: Duration) -> Result<(), ConfigError> {
    if (Duration::from_millis(1)..=LONGEST_WAIT).contains(&value) {
        return Ok(());
    }
    Err(ConfigError::new(format!("{setting} must be from 1 ms to 100 years, not {value:?}")))
}
