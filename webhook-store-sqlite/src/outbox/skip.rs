//! Skips the deliveries that an endpoint no longer admits.

use webhook_core::store::StoreError;
use webhook_core::{EndpointId, EventType};

use super::endpoint_rows;
use crate::SqliteStore;
use crate::parts::PART_ROWS;
use crate::sql::{for_rows, integer};
use crate::writer::Write;

/// An endpoint's next waiting deliveries after the due time `$2` and the sequence `$3`.
///
/// With `(due_at, sequence) > ($2, $3)`, SQLite would seek by the time alone. A batch's deliveries
/// all have the same time, so every part would read the earlier parts again. Hence the two
/// searches: one for the rest of that time, and one for later times.
const WAITING: &str = "
    SELECT q.due_at, q.sequence, d.event_type FROM (
        SELECT due_at, sequence FROM webhook_outbox_queue INDEXED BY webhook_outbox_queue_due
        WHERE endpoint_id = $1 AND due_at = $2 AND sequence > $3 AND NOT running
        UNION ALL
        SELECT due_at, sequence FROM webhook_outbox_queue INDEXED BY webhook_outbox_queue_due
        WHERE endpoint_id = $1 AND due_at > $2 AND NOT running
        ORDER BY 1, 2 LIMIT $4) q
    CROSS JOIN webhook_outbox_deliveries d ON d.sequence = q.sequence
    ORDER BY 1, 2";

const SKIP: &str = "
    UPDATE webhook_outbox_deliveries SET state = 'skipped', changed_at = $2
    WHERE sequence IN (SELECT value FROM json_each($1))";

/// The part of an endpoint's backlog that is still to be looked at.
pub(super) struct Rest {
    endpoint: EndpointId,
    /// A due time and a sequence number.
    after: (i64, i64),
}

pub(super) async fn skip(write: &mut Write<'_>, deliveries: Vec<i64>) -> sqlx::Result<()> {
    let now = write.now();
    for_rows(write, SKIP, deliveries, now).await.map(drop)
}

/// Skips waiting deliveries, as many as fit in the transaction that stopped their endpoint.
pub(super) async fn first_part(
    write: &mut Write<'_>,
    endpoint: &EndpointId,
) -> sqlx::Result<Option<Rest>> {
    next_part(write, Rest { endpoint: endpoint.clone(), after: (i64::MIN, i64::MIN) }).await
}

async fn next_part(write: &mut Write<'_>, rest: Rest) -> sqlx::Result<Option<Rest>> {
    let endpoint = endpoint_rows::by_id(write, &rest.endpoint).await?;
    if endpoint.as_ref().is_some_and(|endpoint| endpoint.health.is_enabled()) {
        return Ok(None);
    }
    let query = sqlx::query_as(WAITING).bind(rest.endpoint.as_str());
    let query = query.bind(rest.after.0).bind(rest.after.1).bind(integer(PART_ROWS));
    let waiting: Vec<(i64, i64, String)> = query.fetch_all(&mut **write).await?;
    let refused = waiting.iter().filter(|(.., event_type)| {
        !endpoint_rows::admits(endpoint.as_ref(), &EventType::from_stored(event_type))
    });
    let refused = refused.map(|&(_, sequence, _)| sequence).collect();
    skip(write, refused).await?;
    let last_of_full_part = waiting.get(PART_ROWS - 1);
    Ok(last_of_full_part.map(|&(due_at, sequence, _)| Rest { after: (due_at, sequence), ..rest }))
}

impl SqliteStore {
    pub(super) async fn skip_rest(&self, mut rest: Option<Rest>) -> Result<(), StoreError> {
        while let Some(unseen) = rest {
            rest = self.write(async |write| next_part(write, unseen).await).await?;
        }
        Ok(())
    }
}
