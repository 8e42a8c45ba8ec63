use std::time::Duration;

use webhook_core::ConfigError;

use crate::check_duration;

/// What a worker and a dispatcher both let their users set.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Settings {
    pub(crate) concurrency: usize,
    pub(crate) max_bytes: usize,
    pub(crate) lease: Duration,
    pub(crate) poll_interval: Duration,
    pub(crate) grace: Duration,
}

impl Settings {
    const MAX_CONCURRENCY: usize = 10_000;

    pub(crate) fn new(concurrency: usize) -> Self {
        Self {
            concurrency,
            max_bytes: 64 << 20,
            lease: Duration::from_secs(30),
            poll_interval: Duration::from_millis(750),
            grace: Duration::from_secs(10),
        }
    }

    pub(crate) fn check_concurrency(concurrency: usize) -> Result<(), ConfigError> {
        if !(1..=Self::MAX_CONCURRENCY).contains(&concurrency) {
            let most = Self::MAX_CONCURRENCY;
            return Err(ConfigError::new(format!("concurrency must be from 1 to {most}")));
        }
        Ok(())
    }

    pub(crate) fn check(&self) -> Result<(), ConfigError> {
        Self::check_concurrency(self.concurrency)?;
        if self.max_bytes == 0 {
            return Err(ConfigError::new("max_bytes must be at least 1"));
        }
        check_duration("lease", self.lease)?;
        check_duration("poll_interval", self.poll_interval)
    }
}
