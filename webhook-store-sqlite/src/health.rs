//! Whether the store can take an event.

use std::sync::atomic::Ordering;

use sqlx::Executor;
use webhook_core::store::{StoreError, StoreErrorKind};

use crate::SqliteStore;

/// The size of event that a ping speaks for.
const USUAL_EVENT: usize = 32 << 10;

const FREE_BYTES: &str =
    "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size";

/// It leaves nothing behind, and yet its commit writes as many pages as an event's does.
const REHEARSE: &str = "
    INSERT INTO webhook_records (name, expires_at, value) VALUES ('probe', 0, hex(zeroblob(32768)));
    DELETE FROM webhook_records WHERE name = 'probe'";

impl SqliteStore {
    /// Takes the write lock. It writes only after a write has failed, as under a quota.
    pub(crate) async fn probe(&self) -> Result<(), StoreError> {
        self.require_migrated().await?;
        self.require_room(USUAL_EVENT).await?;
        let has_failed = &self.shared.writer.has_failed;
        let rehearses = has_failed.load(Ordering::Relaxed);
        self.write(async |write| match rehearses {
            true => write.execute(REHEARSE).await.map(drop),
            false => Ok(()),
        })
        .await?;
        if rehearses {
            has_failed.store(false, Ordering::Relaxed);
        }
        Ok(())
    }

    /// Refuses new payloads of this size if they would take the room that pruning needs.
    pub(crate) async fn require_room(&self, bytes: usize) -> Result<(), StoreError> {
        let (writer, bytes) = (&self.shared.writer, bytes as u64);
        if writer.space.admits(bytes) {
            return Ok(());
        }
        writer.look_at_disk();
        if writer.space.admits(bytes) {
            return Ok(());
        }
        let free = sqlx::query_scalar(FREE_BYTES).fetch_one(&self.shared.quick_reader);
        if writer.space.fits_inside(bytes, self.read(free).await?) {
            return Ok(());
        }
        let cause = "its disk has no room for new events: make some, or lower the retention";
        Err(StoreError::not_done(StoreErrorKind::Full, cause))
    }
}
