use std::collections::HashMap;

use sqlx::sqlite::SqliteRow;
use sqlx::{Row, SqliteConnection};
use webhook_core::store::InboxEntry;
use webhook_core::time::from_unix_micros;
use webhook_core::{Envelope, Failure, KeptHeaders, Key, RequestId, SourceName, Tenant, Text};

use crate::sql::json_array;

/// What [`entries`] reads of the events table, called `e`. A query adds `attempts`.
pub(super) const ENTRY_COLUMNS: &str = "
    e.sequence, e.key, e.received_at, e.tenant, e.source, e.request_id, e.event_time, e.event_id,
    e.delivery_id, e.event_type, e.content_type, e.headers, e.query, e.body IS NOT NULL AS has_payload,
    e.object IS NOT NULL AND e.version IS NULL AS lacks_version,
    EXISTS (SELECT 1 FROM webhook_inbox_failures f WHERE f.sequence = e.sequence) AS has_failed";

/// The rows as pending entries, with their failures.
pub(super) async fn entries(
    connection: &mut SqliteConnection,
    rows: &[SqliteRow],
) -> sqlx::Result<Vec<InboxEntry>> {
    let mut entries = rows.iter().map(entry).collect::<sqlx::Result<Vec<_>>>()?;
    let mut failed = HashMap::new();
    for (row, entry) in rows.iter().zip(&mut entries) {
        if row.try_get("has_failed")? {
            failed.insert(entry.sequence, &mut entry.failures);
        }
    }
    if !failed.is_empty() {
        let query = sqlx::query_as(
            "SELECT sequence, attempt, failed_at, error FROM webhook_inbox_failures
             WHERE sequence IN (SELECT value FROM json_each($1)) ORDER BY sequence, id",
        );
        let found: Vec<(i64, u32, i64, String)> =
            query.bind(json_array(failed.keys().copied())).fetch_all(connection).await?;
        for (sequence, attempt, at, error) in found {
            let failure = Failure::new(attempt, from_unix_micros(at), error);
            failed.entry(sequence).and_modify(|failures| failures.push(failure));
        }
    }
    Ok(entries)
}

pub(super) fn key(bytes: &[u8]) -> sqlx::Result<Key> {
    Key::try_from(bytes).map_err(|error| sqlx::Error::Decode(error.into()))
}

fn entry(row: &SqliteRow) -> sqlx::Result<InboxEntry> {
    let text = |name| row.try_get::<Option<Vec<u8>>, _>(name).map(|bytes| bytes.map(Text::from));
    let mut envelope = Envelope::new(
        key(row.try_get("key")?)?,
        Tenant::from_stored(row.try_get("tenant")?),
        SourceName::from_stored(row.try_get("source")?),
        RequestId::from_stored(row.try_get("request_id")?),
    );
    envelope.event_id = text("event_id")?;
    envelope.delivery_id = text("delivery_id")?;
    envelope.event_type = text("event_type")?;
    envelope.event_time = row.try_get::<Option<i64>, _>("event_time")?.map(from_unix_micros);
    envelope.content_type = text("content_type")?;
    envelope.query = text("query")?;
    envelope.headers = KeptHeaders::from_stored(row.try_get("headers")?);
    let received_at = from_unix_micros(row.try_get("received_at")?);
    let mut entry = InboxEntry::new(row.try_get("sequence")?, envelope, received_at);
    entry.attempts = row.try_get("attempts")?;
    entry.has_payload = row.try_get("has_payload")?;
    entry.lacks_version = row.try_get("lacks_version")?;
    Ok(entry)
}
