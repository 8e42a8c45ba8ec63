//! The `[retention]` table.

use std::time::Duration;

use serde::Deserialize;
use webhook_kit::Housekeeper;

use super::values::{Timeout, Wait};

const LONGEST_SAVE_INTERVAL: Duration = Duration::from_secs(15);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(crate) struct RetentionConfig {
    payloads: Option<Wait>,
    deliveries: Option<Wait>,
    dead: Option<DeadAge>,
    interval: Option<Timeout>,
}

/// Other tools take zero for "no limit". Here it would delete each event as it dies.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Wait")]
struct DeadAge(Duration);

impl TryFrom<Wait> for DeadAge {
    type Error = &'static str;

    fn try_from(Wait(age): Wait) -> Result<Self, Self::Error> {
        let refusal = "cannot be zero; to keep dead events for good, leave it out";
        (!age.is_zero()).then_some(Self(age)).ok_or(refusal)
    }
}

impl RetentionConfig {
    pub(crate) fn apply_to(&self, mut housekeeper: Housekeeper) -> Housekeeper {
        if let Some(Wait(age)) = self.payloads {
            housekeeper = housekeeper.keep_payloads(age);
        }
        if let Some(Wait(age)) = self.deliveries {
            housekeeper = housekeeper.keep_deliveries(age);
        }
        if let Some(DeadAge(age)) = self.dead {
            housekeeper = housekeeper.keep_dead(age);
        }
        if let Some(Timeout(interval)) = self.interval {
            let save_interval = interval.min(LONGEST_SAVE_INTERVAL);
            housekeeper = housekeeper.prune_interval(interval).save_interval(save_interval);
        }
        housekeeper
    }
}
