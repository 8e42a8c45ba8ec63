use async_trait::async_trait;
use webhook_core::store::{EventState, InboxFilter, InboxHistory, StoreError, Tenants};
use webhook_core::{Bytes, Key, Tenant};

use super::{list, search};
use crate::SqliteStore;
use crate::sql::json_array;
use crate::writer::Write;

const PAYLOAD: &str = "
    SELECT payload FROM webhook_inbox_events
    WHERE key = $1 AND ($2 IS NULL OR tenant = $2) AND payload IS NOT NULL";

const NEXT_SEQUENCE: &str = "SELECT coalesce(max(sequence), 0) + 1 FROM webhook_inbox_events";

/// The events were found outside this transaction, so their state is checked again.
const REQUEUE: &str = "
    INSERT INTO webhook_inbox_queue
        (sequence, source, due_at, payload_size, object, attempts, attempts_before_replay, token)
    SELECT o.sequence, o.source, $2, length(e.payload), e.object, o.attempts, o.attempts, o.token
    FROM json_each($1) found
    CROSS JOIN webhook_inbox_outcomes o NOT INDEXED ON o.sequence = found.value
    CROSS JOIN webhook_inbox_events e NOT INDEXED ON e.sequence = found.value
    WHERE e.payload IS NOT NULL AND ($3 IS NULL OR o.state = $3)";

const FORGET_OUTCOMES: &str = "
    DELETE FROM webhook_inbox_outcomes WHERE sequence IN (
        SELECT q.sequence FROM json_each($1) found
        CROSS JOIN webhook_inbox_queue q ON q.sequence = found.value)";

#[async_trait]
impl InboxHistory for SqliteStore {
    async fn event_payload(
        &self,
        tenants: &Tenants,
        key: Key,
    ) -> Result<Option<Bytes>, StoreError> {
        let query = sqlx::query_scalar(PAYLOAD)
            .bind(&key.as_bytes()[..])
            .bind(tenants.one().map(Tenant::as_str));
        let payload: Option<Vec<u8>> =
            self.read(query.fetch_optional(&self.shared.readers)).await?;
        Ok(payload.map(Bytes::from))
    }

    async fn count_events(&self, filter: &InboxFilter, up_to: u64) -> Result<u64, StoreError> {
        self.read(list::count(&self.shared.readers, filter, up_to)).await
    }

    async fn replay_events(&self, filter: &InboxFilter) -> Result<u64, StoreError> {
        if filter.state == Some(EventState::Pending) {
            return Ok(0);
        }
        let readers = &self.shared.readers;
        let end = self.read(sqlx::query_scalar(NEXT_SEQUENCE).fetch_one(readers)).await?;
        let (mut place, mut replayed) = (0, 0);
        loop {
            let found = self.read(search::oldest_between(readers, filter, place, end)).await?;
            let Some(&last) = found.last() else { return Ok(replayed) };
            place = last;
            replayed += self.write(async |write| replay(write, found, filter.state).await).await?;
        }
    }
}

async fn replay(
    write: &mut Write<'_>,
    found: Vec<i64>,
    state: Option<EventState>,
) -> sqlx::Result<u64> {
    let found = json_array(found);
    let requeue =
        sqlx::query(REQUEUE).bind(&found).bind(write.now()).bind(state.map(EventState::as_str));
    let count = requeue.execute(&mut **write).await?.rows_affected();
    sqlx::query(FORGET_OUTCOMES).bind(&found).execute(&mut **write).await?;
    Ok(count)
}
