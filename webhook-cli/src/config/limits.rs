//! The `[limits]` table.

use serde::Deserialize;
use webhook_kit::Limits;

use super::Invalid;
use super::values::{Count, Size, Timeout};
use crate::listener::ConnectionLimits;

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(crate) struct LimitsConfig {
    max_connections: Count<1_000_000>,
    max_header_size: Size,
    header_timeout: Timeout,
    idle_timeout: Timeout,
    body_timeout: Timeout,
    max_buffered: Size,
}

impl Default for LimitsConfig {
    fn default() -> Self {
        Self {
            max_connections: Count(2048),
            max_header_size: Size(64 << 10),
            header_timeout: Timeout::seconds(10),
            // Common load balancers use a connection again for up to 60 s.
            idle_timeout: Timeout::seconds(75),
            body_timeout: Timeout::seconds(10),
            max_buffered: Size(128 << 20),
        }
    }
}

impl LimitsConfig {
    pub(crate) fn connections(&self) -> Result<ConnectionLimits, Invalid> {
        if !(1 << 10..=1 << 20).contains(&self.max_header_size.0) {
            return Err(Invalid::new("limits.max_header_size", "must be from 1 KiB to 1 MiB"));
        }
        Ok(ConnectionLimits {
            max_connections: self.max_connections.0,
            max_header_size: self.max_header_size.0,
            header_timeout: self.header_timeout.0,
            idle_timeout: self.idle_timeout.0,
        })
    }

    /// A new budget, for all sources to share.
    pub(crate) fn requests(&self) -> Limits {
        Limits::default().body_timeout(self.body_timeout.0).max_buffered(self.max_buffered.0)
    }
}
