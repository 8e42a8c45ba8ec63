//! Finds the endpoints whose lanes are open.

use std::time::Duration;

use webhook_core::store::{Due, DueEndpoint, DuePage, DueRequest, MANY, Standing, StoreError};
use webhook_core::{EndpointId, Tenant};

use super::lanes::{self, Cause};
use crate::SqliteStore;
use crate::parts::PART_ROWS;
use crate::sql::{integer, json_array};
use crate::writer::{Write, now};

/// How long a throttled lane may stay closed past its time, in microseconds, while a backlog competes
/// with other paced lanes. Thousands of them ripen all the time, and a review before every search would
/// add a commit to each of the backlog's rounds.
const SLACK: i64 = 100_000;

/// When the first throttled lane opens, when the first other closed one does, and which standings
/// have open lanes, as bits.
const OUTLOOK: &str = "
    SELECT
        (SELECT min(opens_at) FROM webhook_outbox_lanes INDEXED BY webhook_outbox_lanes_closed
         WHERE NOT is_open AND opens_at IS NOT NULL AND is_throttled = TRUE),
        (SELECT min(opens_at) FROM webhook_outbox_lanes INDEXED BY webhook_outbox_lanes_closed
         WHERE NOT is_open AND opens_at IS NOT NULL AND is_throttled = FALSE),
        (SELECT sum(1 << column1) FROM (VALUES (0), (1), (2), (3)) WHERE EXISTS (
            SELECT 1 FROM webhook_outbox_lanes INDEXED BY webhook_outbox_lanes_open
            WHERE is_open AND standing = column1))";

const RIPE: &str = "
    SELECT endpoint_id FROM webhook_outbox_lanes INDEXED BY webhook_outbox_lanes_closed
    WHERE NOT is_open AND opens_at IS NOT NULL AND is_throttled = $1 AND opens_at <= $2
    ORDER BY opens_at LIMIT $3";

/// The tenants of a page with the standing `$1`, from the one after `$2` and round to it, leaving
/// out the tenants `$4` and the endpoints `$5`. It jumps through the index from one to the next.
const TENANTS: &str = "
    WITH RECURSIVE later (name) AS (
        SELECT $2 UNION ALL SELECT (
            SELECT min(tenant) FROM webhook_outbox_lanes INDEXED BY webhook_outbox_lanes_open
            WHERE is_open AND standing = $1 AND tenant > name)
        FROM later WHERE name IS NOT NULL
    ), earlier (name) AS (
        SELECT min(tenant) FROM webhook_outbox_lanes INDEXED BY webhook_outbox_lanes_open
        WHERE is_open AND standing = $1
        UNION ALL SELECT (
            SELECT min(tenant) FROM webhook_outbox_lanes INDEXED BY webhook_outbox_lanes_open
            WHERE is_open AND standing = $1 AND tenant > name)
        FROM earlier WHERE name < $2
    )
    SELECT name FROM (
        SELECT name FROM later WHERE name > $2 UNION ALL SELECT name FROM earlier WHERE name <= $2)
    WHERE CASE WHEN name NOT IN (SELECT value FROM json_each($4)) THEN EXISTS (
        SELECT 1 FROM webhook_outbox_lanes INDEXED BY webhook_outbox_lanes_open
        WHERE is_open AND standing = $1 AND tenant = name
            AND endpoint_id NOT IN (SELECT value FROM json_each($5))) END
    LIMIT $3";

/// Up to `$3` open lanes with the standing `$1` for each of the tenants `$2`, but for the lanes `$4`.
const LANES: &str = "
    SELECT l.endpoint_id, l.tenant, iif((SELECT ordered FROM webhook_endpoints WHERE id = l.endpoint_id), 1, (
        SELECT count(*) FROM (
            SELECT 1 FROM webhook_outbox_queue INDEXED BY webhook_outbox_queue_due
            WHERE endpoint_id = l.endpoint_id AND due_at <= $5 LIMIT $6)))
    FROM json_each($2) own CROSS JOIN webhook_outbox_lanes l
    WHERE l.endpoint_id IN (
        SELECT endpoint_id FROM webhook_outbox_lanes INDEXED BY webhook_outbox_lanes_open
        WHERE is_open AND standing = $1 AND tenant = own.value
            AND endpoint_id NOT IN (SELECT value FROM json_each($4))
        ORDER BY opens_at LIMIT $3)
    ORDER BY own.key, l.opens_at";

/// The row of [`OUTLOOK`].
#[derive(Clone, Copy)]
struct Outlook(Option<i64>, Option<i64>, Option<i64>);

impl Outlook {
    async fn read(store: &SqliteStore) -> Result<Self, StoreError> {
        let query = sqlx::query_as(OUTLOOK).fetch_one(&store.shared.quick_reader);
        store.read(query).await.map(|(throttled, other, open)| Self(throttled, other, open))
    }

    fn wait(self) -> Option<Duration> {
        let is_contended = self.has_open(Standing::Backlogged) && self.has_open(Standing::Paced);
        let throttled = self.0.map(|at| if is_contended { at.saturating_add(SLACK) } else { at });
        let first = throttled.into_iter().chain(self.1).min()?;
        Some(Duration::from_micros(first.saturating_sub(now()).try_into().unwrap_or(0)))
    }

    fn has_open(self, standing: Standing) -> bool {
        self.2.is_some_and(|bits| bits & (1 << standing as u8) != 0)
    }
}

pub(super) async fn due_endpoints(
    store: &SqliteStore,
    request: &DueRequest,
) -> Result<Due<DueEndpoint>, StoreError> {
    let DueRequest { pages, full_endpoints } = request;
    let mut outlook = Outlook::read(store).await?;
    if outlook.wait() == Some(Duration::ZERO) {
        store.write(review_ripe).await?;
        outlook = Outlook::read(store).await?;
    }
    let (mut lanes, full) = (Vec::new(), json_array(full_endpoints.iter().map(EndpointId::as_str)));
    for page in pages.iter().filter(|page| outlook.has_open(page.standing)) {
        lanes.extend(store.read(read_page(store, page, &full)).await?);
    }
    let wait = outlook.wait();
    Ok(Due { lanes, wait, is_incomplete: outlook.0.is_some() || wait == Some(Duration::ZERO) })
}

/// Throttled lanes are taken apart, so that thousands of them delay no other's retry.
async fn review_ripe(write: &mut Write<'_>) -> sqlx::Result<()> {
    let mut ripe = Vec::<String>::new();
    for is_throttled in [false, true] {
        let query = sqlx::query_scalar(RIPE).bind(is_throttled).bind(write.now());
        ripe.extend(query.bind(integer(PART_ROWS / 2)).fetch_all(&mut **write).await?);
    }
    lanes::review(write, ripe.iter().map(String::as_str).collect(), Cause::Change).await
}

async fn read_page(
    store: &SqliteStore,
    page: &DuePage,
    full_endpoints: &str,
) -> sqlx::Result<Vec<DueEndpoint>> {
    let DuePage { standing, after, limit, full_tenants } = page;
    let mut reader = store.shared.quick_reader.acquire().await?;
    let query = sqlx::query_scalar(TENANTS).bind(*standing as u8).bind(after.as_str());
    let query =
        query.bind(integer(*limit)).bind(json_array(full_tenants.iter().map(Tenant::as_str)));
    let tenants: Vec<String> = query.bind(full_endpoints).fetch_all(&mut *reader).await?;
    if tenants.is_empty() {
        return Ok(Vec::new());
    }
    let each = integer(limit.div_ceil(tenants.len()));
    let query = sqlx::query_as(LANES).bind(*standing as u8).bind(json_array(tenants)).bind(each);
    let query = query.bind(full_endpoints).bind(now()).bind(integer(MANY));
    let rows: Vec<(String, String, u8)> = query.fetch_all(&mut *reader).await?;
    let lane = |(id, tenant, due): (String, String, u8)| DueEndpoint {
        id: EndpointId::from_stored(&id),
        tenant: Tenant::from_stored(&tenant),
        standing: *standing,
        due: due.into(),
    };
    Ok(rows.into_iter().map(lane).collect())
}
