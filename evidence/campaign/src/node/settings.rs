use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use webhook_kit::Clock;

use crate::setup::Flaw;

#[derive(Debug, clap::Args)]
pub(crate) struct Settings {
    /// Where a handler on Redis leaves its trace.
    #[arg(long)]
    pub(super) journal: PathBuf,
    #[arg(long, allow_negative_numbers = true)]
    pub(super) clock_error_hours: i8,
    #[arg(long)]
    pub(super) plant: Option<Flaw>,
    /// Uses Redis in durable mode, and waits for this many replicas.
    #[arg(long)]
    pub(super) durable_with_replicas: Option<u16>,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct WrongClock(pub(super) i8);

impl Clock for WrongClock {
    fn now(&self) -> SystemTime {
        let error = Duration::from_secs(3_600) * u32::from(self.0.unsigned_abs());
        if self.0 < 0 { SystemTime::now() - error } else { SystemTime::now() + error }
    }
}
