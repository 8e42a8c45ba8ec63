//! Queues one more attempt at a delivery.

use webhook_core::{Delivery, EndpointId, EventId, Key};

use super::endpoint_rows;
use super::lanes::{self, Cause};
use crate::writer::Write;

/// The delivery, and how many resends it has queued. Those have higher sequences.
const FIND: &str = "
    SELECT min(d.sequence), count(*) - 1 FROM webhook_outbox_events e
    CROSS JOIN webhook_outbox_deliveries d INDEXED BY webhook_outbox_deliveries_event
    WHERE e.key = $1 AND d.event = e.sequence AND d.endpoint_id = $2";

/// A trigger queues the new delivery. It counts as pending, which keeps the event from being pruned.
const QUEUE: &str = "
    INSERT INTO webhook_outbox_deliveries
        (event, tenant, event_type, endpoint_id, state, published_at, changed_at)
    SELECT event, tenant, 'webhook.test', endpoint_id, 'pending', $2, $2
    FROM webhook_outbox_deliveries WHERE sequence = $1;
    INSERT INTO webhook_outbox_manual (sequence, resend_of) VALUES (last_insert_rowid(), $1);
    UPDATE webhook_outbox_progress SET pending = pending + 1
    WHERE event = (SELECT event FROM webhook_outbox_deliveries WHERE sequence = $1)";

pub(super) async fn queue(
    write: &mut Write<'_>,
    id: &EndpointId,
    event: &EventId,
) -> sqlx::Result<bool> {
    let Some(endpoint) = endpoint_rows::by_id(write, id).await? else { return Ok(false) };
    let key = Key::published(&endpoint.tenant, event);
    let find = sqlx::query_as(FIND).bind(&key.as_bytes()[..]).bind(id.as_str());
    let (original, queued): (Option<i64>, i64) = find.fetch_one(&mut **write).await?;
    if original.is_some() && queued < Delivery::QUEUED_RESENDS as i64 {
        sqlx::query(QUEUE).bind(original).bind(write.now()).execute(&mut **write).await?;
        lanes::review(write, [id.as_str()].into(), Cause::Change).await?;
    }
    Ok(original.is_some())
}
