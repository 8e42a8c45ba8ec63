use sqlx::Row;
use sqlx::postgres::PgRow;
use webhook_core::store::InboxEntry;
use webhook_core::{Envelope, Failure, KeptHeaders, Key, RequestId, SourceName, Tenant, Text};

use crate::wire::{optional_time, time};

/// The row as a pending entry.
pub(super) fn entry(row: &PgRow) -> sqlx::Result<InboxEntry> {
    let text = |name| row.try_get::<Option<Vec<u8>>, _>(name).map(|bytes| bytes.map(Text::from));
    let mut envelope = Envelope::new(
        key(row, "key")?,
        Tenant::from_stored(row.try_get("tenant")?),
        SourceName::from_stored(row.try_get("source")?),
        RequestId::from_stored(row.try_get("request_id")?),
    );
    envelope.event_time = optional_time(row, "event_time")?;
    envelope.event_id = text("event_id")?;
    envelope.delivery_id = text("delivery_id")?;
    envelope.event_type = text("event_type")?;
    envelope.content_type = text("content_type")?;
    envelope.headers = KeptHeaders::from_stored(row.try_get("headers")?);
    envelope.query = text("query")?;
    let received_at = time(row.try_get_unchecked("received_at")?);
    let mut entry = InboxEntry::new(row.try_get("sequence")?, envelope, received_at);
    entry.attempts = row.try_get::<i32, _>("attempts")?.unsigned_abs();
    entry.failures = failures(row)?;
    Ok(entry)
}

pub(super) fn key(row: &PgRow, name: &str) -> sqlx::Result<Key> {
    Key::try_from(row.try_get::<&[u8], _>(name)?).map_err(|error| sqlx::Error::Decode(error.into()))
}

fn failures(row: &PgRow) -> sqlx::Result<Vec<Failure>> {
    let Some(attempts) = row.try_get::<Option<Vec<i32>>, _>("failed_attempts")? else {
        return Ok(Vec::new());
    };
    let times: Vec<i64> = row.try_get_unchecked("failure_times")?;
    let errors: Vec<Vec<u8>> = row.try_get("failure_errors")?;
    let failure = |((attempt, at), error): ((i32, i64), Vec<u8>)| {
        Failure::new(attempt.unsigned_abs(), time(at), String::from_utf8_lossy(&error))
    };
    Ok(attempts.into_iter().zip(times).zip(errors).map(failure).collect())
}
