use std::time::{Duration, SystemTime};

use crate::VerifyError;

/// How far a signed time may lie from the present, in either direction, limits included.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ReplayWindow {
    tolerance: Duration,
}

impl ReplayWindow {
    /// A window that reaches this far into the past and into the future.
    pub const fn new(tolerance: Duration) -> Self {
        Self { tolerance }
    }

    /// How far the window reaches each way.
    pub const fn tolerance(&self) -> Duration {
        self.tolerance
    }

    /// Refuses a time outside the window. Call it only after the signature has been checked.
    pub fn check(&self, signed_at: SystemTime, now: SystemTime) -> Result<(), VerifyError> {
        match now.duration_since(signed_at) {
            Ok(age) if age > self.tolerance => Err(VerifyError::TooOld { age }),
            Err(future) if future.duration() > self.tolerance => {
                Err(VerifyError::TooNew { ahead: future.duration() })
            }
            _ => Ok(()),
        }
    }
}

/// Five minutes each way.
impl Default for ReplayWindow {
    fn default() -> Self {
        Self::new(Duration::from_secs(300))
    }
}
