//! Skips the deliveries that an endpoint no longer admits.

use webhook_core::EndpointId;

use crate::sql::{for_rows, integer};
use crate::writer::Write;

const SKIP: &str = "
    UPDATE webhook_outbox_deliveries SET state = 'skipped', changed_at = $2
    WHERE sequence IN (SELECT value FROM json_each($1))";

/// It goes in order of publication, so that an ordered endpoint's head is in the first part.
const SKIP_WAITING: &str = "
    UPDATE webhook_outbox_deliveries SET state = 'skipped', changed_at = $2 WHERE sequence IN (
        SELECT d.sequence FROM webhook_outbox_deliveries d
            INDEXED BY webhook_outbox_deliveries_endpoint
        CROSS JOIN webhook_outbox_queue q ON q.sequence = d.sequence
        WHERE NOT EXISTS (SELECT 1 FROM webhook_endpoints WHERE id = $1 AND disabled_at IS NULL)
            AND d.endpoint_id = $1 AND state = 'pending' AND NOT running
            AND (event_type <> 'webhook.test' OR $1 NOT IN (SELECT id FROM webhook_endpoints))
        ORDER BY d.sequence LIMIT $3)";

pub(super) async fn skip(write: &mut Write<'_>, deliveries: Vec<i64>) -> sqlx::Result<()> {
    let now = write.now();
    for_rows(write, SKIP, deliveries, now).await.map(drop)
}

/// Skips up to `most` of an endpoint's waiting deliveries, and answers whether there may be more. The
/// caller reviews its lane.
pub(super) async fn part(
    write: &mut Write<'_>,
    endpoint: &EndpointId,
    most: usize,
) -> sqlx::Result<bool> {
    let statement = sqlx::query(SKIP_WAITING).bind(endpoint.as_str()).bind(write.now());
    Ok(statement.bind(integer(most)).execute(&mut **write).await?.rows_affected() == most as u64)
}
