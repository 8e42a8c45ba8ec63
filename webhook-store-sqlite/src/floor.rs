//! Notices a backup that is copied over the open database.
//!
//! Such a file keeps its identity, and other processes' checkpoints change it all the time. What
//! gives the copy away is its length, since SQLite shortens a database only by vacuuming it.

use std::sync::{Mutex, MutexGuard, PoisonError};

use sqlx::SqliteConnection;
use webhook_core::store::StoreError;

use crate::error::{is_damaged, not_done};
use crate::files::Files;

const MEASURE: &str = "
    SELECT iif(auto_vacuum, 0, page_count * page_size), schema_version
    FROM pragma_auto_vacuum, pragma_page_count, pragma_page_size, pragma_schema_version";

/// The least length that the database's file can have until its next `VACUUM`.
#[derive(Debug, Default)]
pub(crate) struct Floor(Mutex<Level>);

#[derive(Debug, Default, Clone, Copy)]
struct Level {
    length: u64,
    /// Every `VACUUM` raises this.
    schema_version: i64,
}

impl Floor {
    pub(crate) fn length(&self) -> u64 {
        self.level().length
    }

    /// Moves the floor to the file's present length, unless it is shorter for no good reason.
    pub(crate) async fn update(
        &self,
        files: &Files,
        connection: &mut SqliteConnection,
    ) -> Result<(), StoreError> {
        let before = *self.level();
        let length = files.check()?;
        let has_shrunk = length < before.length;
        let measured = sqlx::query_as::<_, (u64, i64)>(MEASURE).fetch_all(connection).await;
        match measured.map(|mut rows| rows.pop().unwrap_or_default()) {
            Ok((_, version)) if has_shrunk && version <= before.schema_version => {
                Err(files.report_overwritten())
            }
            Ok((in_use, schema_version)) => {
                *self.level() = Level { length: length.min(in_use), schema_version };
                Ok(())
            }
            Err(error) if has_shrunk && is_damaged(&error) => Err(files.report_overwritten()),
            Err(error) => Err(not_done(error)),
        }
    }

    fn level(&self) -> MutexGuard<'_, Level> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
