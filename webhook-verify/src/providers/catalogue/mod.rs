//! Each provider's rules, without secrets.

#[cfg(feature = "asymmetric")]
mod asymmetric;
mod plain;
mod special;
mod standard;

use std::time::Duration;

use webhook_core::{ConfigError, Provider, ProviderBuilder, ReplayWindow};

#[cfg(feature = "asymmetric")]
pub use self::asymmetric::*;
pub use self::plain::*;
pub use self::special::*;
pub use self::standard::*;

const JSON: &str = "application/json";
const FORM: &str = "application/x-www-form-urlencoded";
const MIB: usize = 1024 * 1024;

fn define(describe: impl FnOnce() -> Result<ProviderBuilder, ConfigError>) -> Provider {
    describe().and_then(ProviderBuilder::build).expect("the tests build every definition")
}

const fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

const fn minutes(count: u64) -> Duration {
    Duration::from_mins(count)
}

const fn hours(count: u64) -> Duration {
    Duration::from_hours(count)
}

const fn days(count: u64) -> Duration {
    hours(24 * count)
}

const fn within(tolerance: Duration) -> ReplayWindow {
    ReplayWindow::new(tolerance)
}
