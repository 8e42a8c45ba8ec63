//! The names of the rows, and which other programs each needs. `rows` runs them.

use std::fmt;

use clap::ValueEnum;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Row {
    Verify,
    Accept,
    AcceptOne,
    Drain,
    DrainHandlers,
    OneObject,
    Redis,
    RedisAccept,
    RedisDrain,
    RedisShards,
    RedisBacklog,
    Deliver,
    Arrival,
    Svix,
    Wake,
    Sources,
    Tenants,
    FanOut,
    Paced,
    Snapshot,
    Backlog,
    Browse,
    Idle,
    Memory,
}

impl Row {
    pub(crate) fn has_peers(self) -> bool {
        matches!(self, Self::Verify | Self::Drain | Self::RedisDrain)
    }

    pub(crate) fn needs_webhook(self) -> bool {
        use Row::{Drain, DrainHandlers, Redis, Snapshot, Verify, Wake};
        !matches!(self, Verify | Drain | DrainHandlers | Redis | Wake | Snapshot)
            && !matches!(self, Self::RedisDrain | Self::RedisShards | Self::RedisBacklog)
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}
