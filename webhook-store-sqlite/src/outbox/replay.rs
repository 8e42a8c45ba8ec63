use std::time::SystemTime;

use webhook_core::store::StoreError;
use webhook_core::time::to_unix_micros;
use webhook_core::{DeliveryState, EndpointId, EventType};

use super::endpoint_rows;
use super::lanes::{self, Cause};
use crate::SqliteStore;
use crate::parts::PART_ROWS;
use crate::sql::{for_rows, integer};
use crate::writer::{Write, now};

/// Finds the next deliveries to replay, in either of two states. It leaves out those whose state changed
/// after the replay began (`$5`). Otherwise one that this replay had made due, and that then failed,
/// would be replayed again.
const FIND: &str = "
    SELECT sequence FROM webhook_outbox_deliveries INDEXED BY webhook_outbox_deliveries_endpoint
    WHERE endpoint_id = $1 AND state = $2 AND sequence > $3
        AND published_at >= $4 AND published_at < $9 AND changed_at <= $5 AND event_type <> $6
    UNION ALL
    SELECT sequence FROM webhook_outbox_deliveries INDEXED BY webhook_outbox_deliveries_endpoint
    WHERE endpoint_id = $1 AND state = $8 AND sequence > $3
        AND published_at >= $4 AND published_at < $9 AND changed_at <= $5 AND event_type <> $6
    ORDER BY sequence LIMIT $7";

// `FIND` runs outside the write transaction, so `HASTEN` and `RESTART` check again that each
// delivery still qualifies.

const NOTE_WAITS: &str = "
    INSERT OR IGNORE INTO webhook_outbox_manual (sequence, hurried_by)
    SELECT sequence, due_at - $2 FROM webhook_outbox_queue
    WHERE sequence IN (SELECT value FROM json_each($1)) AND NOT running AND due_at > $2";

/// An empty token is nobody's, and still shows an ordered lane that this is not a fresh start.
const HASTEN: &str = "
    UPDATE webhook_outbox_queue SET due_at = $2, token = x''
    WHERE sequence IN (SELECT value FROM json_each($1)) AND NOT running AND due_at > $2";

const RESTART: &str = "
    UPDATE webhook_outbox_deliveries NOT INDEXED SET state = 'pending', changed_at = $2, token = NULL
    WHERE sequence IN (SELECT value FROM json_each($1)) AND state IN ('failed', 'skipped')";

/// Makes an endpoint's waiting, failed and skipped deliveries due. They all get the time at which
/// the replay began, so their sequences break the tie, and they are due in order of publication.
pub(super) async fn replay(
    store: &SqliteStore,
    endpoint: &EndpointId,
    since: Option<SystemTime>,
    until: Option<SystemTime>,
) -> Result<u64, StoreError> {
    let (began, since, test) = (now(), since.map_or(i64::MIN, to_unix_micros), EventType::test());
    let (until, mut replayed) = (until.map_or(i64::MAX, to_unix_micros), 0);
    // Failed and skipped ones restart together, since a dispatcher may lease after any part.
    for (state, other_state, change) in [
        (DeliveryState::Pending, None, HASTEN),
        (DeliveryState::Failed, Some(DeliveryState::Skipped.as_str()), RESTART),
    ] {
        let mut place = 0;
        loop {
            let query = sqlx::query_scalar(FIND).bind(endpoint.as_str()).bind(state.as_str());
            let query = query.bind(place).bind(since).bind(began).bind(test.as_str());
            let finding = query
                .bind(integer(PART_ROWS))
                .bind(other_state)
                .bind(until)
                .fetch_all(&store.shared.readers);
            let found: Vec<i64> = store.read(finding).await?;
            let Some(&last) = found.last() else { break };
            place = last;
            let part = store.write(async |write| {
                change_if_enabled(write, endpoint, change, found, began).await
            });
            let Some(count) = part.await? else { return Ok(replayed) };
            replayed += count;
        }
    }
    Ok(replayed)
}

async fn change_if_enabled(
    write: &mut Write<'_>,
    endpoint: &EndpointId,
    change: &'static str,
    deliveries: Vec<i64>,
    due_at: i64,
) -> sqlx::Result<Option<u64>> {
    if !endpoint_rows::by_id(write, endpoint)
        .await?
        .is_some_and(|endpoint| endpoint.health.is_enabled())
    {
        return Ok(None);
    }
    if change == HASTEN {
        for_rows(write, NOTE_WAITS, deliveries.clone(), due_at).await?;
    }
    let changed = for_rows(write, change, deliveries, due_at).await?;
    lanes::review(write, [endpoint.as_str()].into(), Cause::Change).await?;
    Ok(Some(changed))
}
