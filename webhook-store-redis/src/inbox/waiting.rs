//! Waiting until an accepted event has reached the replicas or their disks.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use redis::{Cmd, FromRedisValue, Value};
use webhook_core::store::{StoreError, StoreErrorKind};

use crate::connection::Request;
use crate::error::call_failed;
use crate::link::Link;
use crate::primaries::primaries;

/// What an accept waits for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Quorum {
    pub(crate) replicas: u16,
    /// Whether the primary and those replicas must have synced their AOFs.
    pub(crate) needs_aof: bool,
}

pub(crate) struct Waiting {
    /// A connection of its own, since all that is sent behind a wait stalls until that ends.
    pub(crate) link: Arc<Link>,
    pub(crate) quorum: Quorum,
    pub(crate) limit: Duration,
}

impl Waiting {
    /// The command's words.
    pub(crate) fn words(&self) -> Vec<String> {
        let start: &[_] = if self.quorum.needs_aof { &["waitaof", "1"] } else { &["wait"] };
        // A limit of zero would wait for ever.
        let terms = [self.quorum.replicas.to_string(), self.limit.as_millis().max(1).to_string()];
        start.iter().map(|word| (*word).to_owned()).chain(terms).collect()
    }

    pub(super) fn command(&self) -> Cmd {
        Cmd::new().arg(self.words()).take()
    }

    /// Sends a write with its wait, and answers with the write's reply.
    pub(super) async fn send<T: FromRedisValue>(
        &self,
        request: Arc<Request>,
    ) -> Result<T, StoreError> {
        let [reply, reached]: [Value; 2] = self.link.send(request, None).await?;
        self.judge(reached)?;
        T::from_redis_value(reply).map_err(|error| call_failed(error.into(), true))
    }

    /// Fails unless every primary has the replicas that an accept would wait for.
    pub(super) async fn probe(&self) -> Result<(), StoreError> {
        let nodes = match self.link.address.cluster {
            true => primaries(&self.link).await?.into_iter().map(Some).collect(),
            false => vec![None],
        };
        let waits = nodes.iter().map(|node| self.link.call(self.command(), node.as_ref()));
        try_join_all(waits).await?.into_iter().try_for_each(|reached| self.judge(reached))
    }

    /// A wait that times out is no error to Redis. It answers with the counts that it reached.
    fn judge(&self, reached: Value) -> Result<(), StoreError> {
        let (wanted, limit) = (self.quorum.replicas, self.limit);
        let (is_synced, replicas) = match (&reached, reached.as_sequence()) {
            (Value::Int(replicas), _) => (true, *replicas),
            (_, Some([Value::Int(local), Value::Int(replicas)])) => (*local > 0, *replicas),
            _ => (false, 0),
        };
        let cause = if !is_synced {
            format!("Redis did not sync its AOF within {limit:?}")
        } else if replicas < wanted.into() {
            format!("only {replicas} of {wanted} replicas confirmed within {limit:?}")
        } else {
            return Ok(());
        };
        Err(StoreError::in_doubt(StoreErrorKind::Unavailable, cause))
    }
}
