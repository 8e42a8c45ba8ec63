//! The list of published events, and their payloads.

use std::time::SystemTime;

use sqlx::sqlite::SqliteRow;
use sqlx::{QueryBuilder, Row, SqlitePool};
use webhook_core::store::{Page, PublishedEntry, PublishedFilter};
use webhook_core::time::{from_unix_micros, to_unix_micros};
use webhook_core::{Bytes, Channel, EventDetails, EventId, EventType, Key, Tenant};

use crate::sql::integer;

/// When the event `e` was published. One that no endpoint took finished at that very time.
const TIME: &str = "coalesce(
    (SELECT published_at FROM webhook_outbox_deliveries WHERE event = e.sequence),
    (SELECT finished_at FROM webhook_outbox_progress WHERE event = e.sequence))";

/// Format 1 kept it only with the deliveries.
const TYPE: &str = "coalesce(
    (SELECT event_type FROM webhook_outbox_catalog WHERE event = e.sequence),
    (SELECT event_type FROM webhook_outbox_deliveries WHERE event = e.sequence))";

const IS_TAKEN: &str = "EXISTS (SELECT 1 FROM webhook_outbox_deliveries WHERE event = e.sequence)";

/// The highest sequence, and the first in the catalog. Events of format 1 lie below that.
const BOUNDS: &str = "
    SELECT (SELECT coalesce(max(sequence), 0) FROM webhook_outbox_events),
           (SELECT min(event) FROM webhook_outbox_catalog)";

/// Sequences rise with time only roughly, since the clock can be corrected.
const MARGIN: i64 = 20_000;

/// The table that a search takes its candidates from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Lead {
    Events,
    Catalog,
    Channels,
}

pub(super) async fn list(
    readers: &SqlitePool,
    filter: &PublishedFilter,
    page: Page,
) -> sqlx::Result<Vec<PublishedEntry>> {
    let (last, first_new): (i64, Option<i64>) = sqlx::query_as(BOUNDS).fetch_one(readers).await?;
    let (mut above, mut below) = (0, page.below());
    if let Some(since) = filter.since {
        above = sequence_near(readers, since, last).await? - MARGIN;
    }
    if let Some(until) = filter.until {
        below = below.min(sequence_near(readers, until, last).await? + MARGIN);
    }

    let searches = match filter {
        PublishedFilter { channel: Some(_), .. } => vec![(Lead::Channels, below)],
        PublishedFilter { id: None, event_type: Some(_), .. } => {
            vec![(Lead::Catalog, below), (Lead::Events, below.min(first_new.unwrap_or(i64::MAX)))]
        }
        _ => vec![(Lead::Events, below)],
    };
    let mut found = Vec::new();
    for (lead, below) in searches {
        found.extend(
            search(readers, filter, lead, (above, below), page.limit() - found.len()).await?,
        );
    }
    Ok(found)
}

/// A binary search does the work of an index on the time, which every publish would have to update.
async fn sequence_near(readers: &SqlitePool, time: SystemTime, last: i64) -> sqlx::Result<i64> {
    let (mut low, mut high) = (0, last);
    while high - low > 100 {
        let middle = low.midpoint(high);
        let mut query = QueryBuilder::new(format!(
            "SELECT {TIME} FROM webhook_outbox_events e WHERE token NOT NULL AND sequence >= "
        ));
        query.push_bind(middle).push(" ORDER BY sequence LIMIT 1");
        match query.build_query_scalar::<i64>().fetch_optional(readers).await? {
            Some(found) if found < to_unix_micros(time) => low = middle,
            _ => high = middle,
        }
    }
    Ok(low)
}

async fn search(
    readers: &SqlitePool,
    filter: &PublishedFilter,
    lead: Lead,
    (above, below): (i64, i64),
    most: usize,
) -> sqlx::Result<Vec<PublishedEntry>> {
    let PublishedFilter { tenants, id, event_type, channel, since, until, only_taken } = filter;
    let from = match (lead, id, tenants.one()) {
        (Lead::Channels, Some(_), _) => {
            "events e INDEXED BY webhook_outbox_events_id CROSS JOIN webhook_outbox_channels c"
        }
        (Lead::Channels, ..) => {
            "channels c INDEXED BY webhook_outbox_channels_name CROSS JOIN webhook_outbox_events e"
        }
        (Lead::Catalog, ..) => {
            "catalog c INDEXED BY webhook_outbox_catalog_type CROSS JOIN webhook_outbox_events e"
        }
        (Lead::Events, Some(_), _) => "events e INDEXED BY webhook_outbox_events_id",
        (Lead::Events, _, Some(_)) => "events e INDEXED BY webhook_outbox_events_tenant",
        (Lead::Events, ..) => "events e NOT INDEXED",
    };
    let (join, place, owner) = match lead {
        Lead::Events => ("", "e.sequence", "e.tenant"),
        _ => ("ON e.sequence = c.event", "c.event", "c.tenant"),
    };
    let mut query = QueryBuilder::new(format!(
        "SELECT e.sequence, e.tenant, e.event_id, e.content_type, {TYPE} AS its_type,
                {TIME} AS its_time, {IS_TAKEN} AS is_taken,
                (SELECT details FROM webhook_outbox_catalog WHERE event = e.sequence) AS its_details
         FROM webhook_outbox_{from} {join} WHERE e.token NOT NULL AND {place} > "
    ));
    query.push_bind(above).push(format_args!(" AND {place} < ")).push_bind(below);

    let of_type = if lead == Lead::Events { "its_type" } else { "c.event_type" };
    for (column, text) in [
        (owner, tenants.one().map(Tenant::as_str)),
        ("e.event_id", id.as_ref().map(EventId::as_str)),
        (of_type, event_type.as_ref().map(EventType::as_str)),
        ("c.channel", channel.as_ref().map(Channel::as_str)),
    ] {
        if let Some(text) = text {
            query.push(format_args!(" AND {column} = ")).push_bind(text);
        }
    }
    for (condition, time) in [(" AND its_time >= ", since), (" AND its_time < ", until)] {
        if let Some(time) = time {
            query.push(condition).push_bind(to_unix_micros(*time));
        }
    }
    query.push(if *only_taken { " AND is_taken" } else { "" });
    query.push(format_args!(" ORDER BY {place} DESC LIMIT ")).push_bind(integer(most));
    query.build().try_map(entry).fetch_all(readers).await
}

fn entry(row: SqliteRow) -> sqlx::Result<PublishedEntry> {
    Ok(PublishedEntry {
        sequence: row.try_get("sequence")?,
        tenant: Tenant::from_stored(row.try_get("tenant")?),
        id: EventId::from_stored(row.try_get("event_id")?),
        event_type: row.try_get::<Option<&str>, _>("its_type")?.map(EventType::from_stored),
        content_type: row.try_get("content_type")?,
        details: EventDetails::from_stored(row.try_get("its_details")?),
        published_at: from_unix_micros(row.try_get("its_time")?),
        is_taken: row.try_get("is_taken")?,
    })
}

pub(super) async fn payload(
    readers: &SqlitePool,
    tenant: &Tenant,
    id: &EventId,
) -> sqlx::Result<Option<Bytes>> {
    let sql = "SELECT body FROM webhook_outbox_events WHERE key = $1 AND content_type <> ''";
    let query =
        sqlx::query_scalar::<_, Vec<u8>>(sql).bind(Key::published(tenant, id).as_bytes().to_vec());
    Ok(query.fetch_optional(readers).await?.map(Bytes::from))
}
