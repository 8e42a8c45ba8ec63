//! The highest versions of objects.

use std::collections::HashMap;

use serde_json::json;
use sqlx::{QueryBuilder, SqliteConnection};
use webhook_core::store::StoreError;
use webhook_core::{Envelope, Key, Mark, Tenant, Verdict, Version};

use crate::SqliteStore;
use crate::parts::PART_ROWS;
use crate::sql::{ROWS_PER_STATEMENT, integer, json_array};

/// Finds the marks that each event is judged against. `$1` holds pairs of an event's sequence and
/// its tenant's digest.
///
/// A stored version has its scope from byte 34 on (see [`Version::to_bytes`]). The three parts find
/// all the object's marks for a version with no scope; the marks of its own scope and of none for a
/// version that has one; and the mark that format 1 left, unless the tenant has been erased.
const READ: &str = "
    WITH asked AS MATERIALIZED (
        SELECT e.sequence, e.object, substr(e.version, 34) AS scope, unhex(value ->> 1) AS tenant
        FROM json_each($1) CROSS JOIN webhook_inbox_events e ON e.sequence = value ->> 0)
    SELECT a.sequence, m.version, m.event, m.tied
    FROM asked a CROSS JOIN webhook_inbox_marks m ON m.object = a.object
    WHERE coalesce(length(a.scope), 0) = 0
    UNION ALL
    SELECT a.sequence, m.version, m.event, m.tied
    FROM asked a CROSS JOIN webhook_inbox_marks m ON m.object = a.object AND m.scope IN (x'', a.scope)
    WHERE length(a.scope) > 0
    UNION ALL
    SELECT a.sequence, o.mark_version, o.mark_event, o.mark_tied
    FROM asked a CROSS JOIN webhook_inbox_objects o ON o.object = a.object
    WHERE o.mark_version IS NOT NULL
        AND NOT EXISTS (SELECT 1 FROM webhook_erased_tenants WHERE digest = a.tenant)";

const NOTE_ERASURE: &str = "INSERT INTO webhook_erased_tenants VALUES ($1) ON CONFLICT DO NOTHING";

const ERASE: &str = "
    DELETE FROM webhook_inbox_marks WHERE (object, scope, kind) IN (
        SELECT object, scope, kind FROM webhook_inbox_marks WHERE tenant = $1 LIMIT $2)";

/// A leased event that has an object and a version.
pub(super) struct Versioned<'a> {
    pub(super) sequence: i64,
    pub(super) envelope: &'a Envelope,
    pub(super) object: Key,
    pub(super) version: Version,
}

/// Judges the events, saves the marks that move, and answers with the verdicts by sequence.
pub(super) async fn judge(
    connection: &mut SqliteConnection,
    events: &[Versioned<'_>],
) -> sqlx::Result<HashMap<i64, Verdict>> {
    let mut marks = read(connection, events).await?;
    let (mut verdicts, mut moved) = (HashMap::new(), Vec::new());
    for event in events {
        let known = marks.remove(&event.sequence).unwrap_or_default();
        let (verdict, mark) = Verdict::judge(event.envelope.key, Some(event.version), &known);
        verdicts.insert(event.sequence, verdict);
        moved.extend(mark.map(|mark| (event, mark)));
    }
    for chunk in moved.chunks(ROWS_PER_STATEMENT) {
        save(connection, chunk).await?;
    }
    Ok(verdicts)
}

async fn read(
    connection: &mut SqliteConnection,
    events: &[Versioned<'_>],
) -> sqlx::Result<HashMap<i64, Vec<Mark>>> {
    let mut marks = HashMap::<_, Vec<_>>::new();
    if events.is_empty() {
        return Ok(marks);
    }
    let asked =
        events.iter().map(|it| json!([it.sequence, digest(&it.envelope.tenant).to_string()]));
    let rows: Vec<(i64, Vec<u8>, Vec<u8>, bool)> =
        sqlx::query_as(READ).bind(json_array(asked)).fetch_all(connection).await?;
    for (sequence, version, event, tied) in rows {
        let event = super::rows::key(&event)?;
        let mark = Version::from_stored(&version).map(|version| Mark::new(version, event, tied));
        marks.entry(sequence).or_default().extend(mark);
    }
    Ok(marks)
}

async fn save(
    connection: &mut SqliteConnection,
    moved: &[(&Versioned<'_>, Mark)],
) -> sqlx::Result<()> {
    let mut statement = QueryBuilder::new(
        "INSERT INTO webhook_inbox_marks (object, scope, kind, version, event, tied, tenant) ",
    );
    statement.push_values(moved, |mut row, (event, mark)| {
        row.push_bind(&event.object.as_bytes()[..])
            .push_bind(mark.version.scope())
            .push_bind(mark.version.kind())
            .push_bind(mark.version.to_bytes())
            .push_bind(&mark.event.as_bytes()[..])
            .push_bind(mark.tied)
            .push_bind(event.envelope.tenant.as_str());
    });
    statement.push(
        " ON CONFLICT DO UPDATE
        SET version = excluded.version, event = excluded.event, tied = excluded.tied",
    );
    statement.build().execute(connection).await.map(drop)
}

fn digest(tenant: &Tenant) -> Key {
    Key::custom(["erased tenant", tenant.as_str()])
}

impl SqliteStore {
    pub(crate) async fn erase_marks(&self, tenant: &Tenant) -> Result<(), StoreError> {
        while self.write(async |write| erase_part(write, tenant).await).await? > 0 {}
        Ok(())
    }
}

async fn erase_part(connection: &mut SqliteConnection, tenant: &Tenant) -> sqlx::Result<u64> {
    sqlx::query(NOTE_ERASURE)
        .bind(&digest(tenant).as_bytes()[..])
        .execute(&mut *connection)
        .await?;
    let statement = sqlx::query(ERASE).bind(tenant.as_str()).bind(integer(PART_ROWS));
    Ok(statement.execute(connection).await?.rows_affected())
}
