//! How one endpoint has fared.

use std::time::Duration;

use sqlx::{QueryBuilder, SqlitePool};
use webhook_core::EndpointId;
use webhook_core::store::{CallFigure, DeliveryFilter, EndpointFigures, Tenants};
use webhook_core::time::from_unix_micros;

use super::list::push_newest;
use crate::sql::integer;

const MISSED: &str = "
    SELECT count(*) FROM (
        SELECT 1 FROM webhook_outbox_deliveries INDEXED BY webhook_outbox_deliveries_endpoint
        WHERE endpoint_id = $1 AND state IN ('failed', 'skipped') AND event_type <> 'webhook.test'
        LIMIT $2)";

pub(super) async fn read(readers: &SqlitePool, id: &EndpointId) -> sqlx::Result<EndpointFigures> {
    let own = DeliveryFilter { endpoint_id: Some(id.clone()), ..DeliveryFilter::new(Tenants::All) };
    let mut query = QueryBuilder::new(
        "SELECT started_at, duration_micros, (status BETWEEN 200 AND 299) IS TRUE FROM (",
    );
    push_newest(&mut query, &own, i64::MAX, EndpointFigures::DELIVERIES);
    query.push(
        ") newest CROSS JOIN webhook_outbox_attempts WHERE id IN (
            SELECT id FROM webhook_outbox_attempts WHERE delivery = newest.sequence
            ORDER BY id DESC LIMIT ",
    );
    query.push_bind(integer(EndpointFigures::ATTEMPTS)).push(")");
    let calls = query.build_query_as().fetch_all(readers).await?;
    let call = |(started_at, micros, has_succeeded)| CallFigure {
        started_at: from_unix_micros(started_at),
        duration: Duration::from_micros(micros),
        has_succeeded,
    };

    let missed = sqlx::query_scalar(MISSED).bind(id.as_str());
    Ok(EndpointFigures {
        missed: missed.bind(integer(EndpointFigures::MOST_MISSED)).fetch_one(readers).await?,
        calls: calls.into_iter().map(call).collect(),
    })
}
