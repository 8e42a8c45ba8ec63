//! Whether the store would take an event, and what is amiss although it would.

use std::sync::atomic::Ordering;
use std::time::SystemTime;

use sqlx::Row;
use sqlx::postgres::PgRow;
use webhook_core::store::{Hazard, StoreError};
use webhook_core::time::from_unix_micros;

use crate::PostgresStore;
use crate::error::not_done;
use crate::migrate::require_format;
use crate::wire::scalar;

/// A snapshot or an unfinished write keeps vacuum from the queues' dead rows. Only its own role, and
/// those with `pg_read_all_stats`, see when another session's transaction began. The others see at
/// least how many transactions have passed since. Vacuums themselves hold nothing back.
const LOOK: &str = "
    SELECT current_setting('fsync') = 'off' AS skips_fsync,
        current_setting('server_encoding') AS encoding,
        (extract(epoch FROM clock_timestamp()) * 1000000)::bigint AS moment,
        (SELECT pid FROM pg_catalog.pg_stat_activity
         WHERE (backend_xid IS NOT NULL OR backend_xmin IS NOT NULL AND datname = current_database())
            AND pid NOT IN (SELECT pid FROM pg_catalog.pg_stat_progress_vacuum)
            AND coalesce(xact_start < now() - interval '1 minute',
                         greatest(age(backend_xid), age(backend_xmin)) > 10000)
         ORDER BY greatest(age(backend_xid), age(backend_xmin)) DESC LIMIT 1) AS old_session";

pub(crate) const ENCODING_REMEDY: &str =
    "use a database that was made with `CREATE DATABASE … ENCODING 'UTF8' TEMPLATE template0`";

/// `SQL_ASCII` keeps whatever bytes it is given.
pub(crate) fn holds_any_text(encoding: &str) -> bool {
    matches!(encoding, "UTF8" | "SQL_ASCII")
}

/// It uses the connections of accepts, since it speaks for those.
pub(crate) async fn ping(store: &PostgresStore) -> Result<(), StoreError> {
    let is_in_doubt = &store.shared.needs_rehearsal;
    let rehearses = is_in_doubt.load(Ordering::Relaxed);
    let probe = |_| store.statement("SELECT {schema}.store_probe($1)").bind(rehearses);
    require_format(scalar(&store.shared.inbox.run(probe).await?)?)?;
    if rehearses {
        is_in_doubt.store(false, Ordering::Relaxed);
    }
    Ok(())
}

pub(crate) async fn hazards(store: &PostgresStore) -> Result<Vec<Hazard>, StoreError> {
    let before = SystemTime::now();
    let rows = store.shared.general.run(|_| store.statement(LOOK)).await?;
    let row = rows.first().ok_or(sqlx::Error::RowNotFound);
    row.and_then(|row| judge(row, before)).map_err(not_done)
}

fn judge(row: &PgRow, asked_at: SystemTime) -> sqlx::Result<Vec<Hazard>> {
    let fsync = row.try_get::<bool, _>("skips_fsync")?.then(|| Hazard {
        kind: "fsync",
        is_grave: false,
        what: "Postgres's fsync is off".into(),
        advice: "A crash of its host can lose acknowledged events. Turn it on, unless the service \
                 keeps commits safe in another way, as Neon does."
            .into(),
    });
    let encoding: &str = row.try_get("encoding")?;
    let encoding = (!holds_any_text(encoding)).then(|| Hazard {
        kind: "encoding",
        is_grave: true,
        what: format!("The database's encoding is {encoding}"),
        advice: format!(
            "A tenant, type or description with a character outside it cannot be stored. Dump the \
             store, and {ENCODING_REMEDY}."
        ),
    });
    let old = row.try_get::<Option<i32>, _>("old_session")?.map(|pid| Hazard {
        kind: "old_transaction",
        is_grave: false,
        what: "A transaction has long been open".into(),
        advice: format!(
            "Until it ends, finished work cannot be vacuumed, and handling and sending slow down. \
             Its session has the pid {pid} in pg_stat_activity."
        ),
    });
    let moment = from_unix_micros(row.try_get("moment")?);
    let clocks = Hazard::of_clocks(asked_at, moment, SystemTime::now());
    Ok([fsync, encoding, old, clocks].into_iter().flatten().collect())
}
