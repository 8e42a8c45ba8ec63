//! A policy is written as the arguments of its constructor, and read by calling that.

use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::retry::Waits;
use crate::{DisableRule, RetryPolicy};

#[derive(Serialize, Deserialize)]
#[serde(rename = "RetryPolicy", deny_unknown_fields)]
struct Arguments {
    waits: Constructor,
    #[serde(default)]
    jitter: f64,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum Constructor {
    Schedule(Vec<Duration>),
    Exponential { first: Duration, cap: Duration, attempts: u32 },
}

impl Serialize for RetryPolicy {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let waits = match self.waits {
            Waits::Listed(ref waits) => Constructor::Schedule(waits.to_vec()),
            Waits::Doubling { first, cap, attempts } => {
                Constructor::Exponential { first, cap, attempts }
            }
        };
        Arguments { waits, jitter: self.jitter }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for RetryPolicy {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Arguments { waits, jitter } = Arguments::deserialize(deserializer)?;
        let policy = match waits {
            Constructor::Schedule(waits) => Self::schedule(waits),
            Constructor::Exponential { first, cap, attempts } => {
                Self::exponential(first, cap, attempts)
            }
        };
        Ok(policy.jitter(jitter))
    }
}

impl Serialize for DisableRule {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.failed_deliveries.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for DisableRule {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        u32::deserialize(deserializer).map(Self::after)
    }
}
