//! Emptying the write-ahead log.
//!
//! Until then the log or the file has each changed page as it was before, with whatever was erased
//! or resealed. A reader can be in the way for any length of time, so the need is remembered.

use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::time::{Instant, sleep};
use webhook_core::store::StoreError;

use crate::SqliteStore;
use crate::error::{failed_commit, is_busy};
use crate::turnstile::POLL_INTERVAL;
use crate::writer::Writer;

/// How long one try holds writes back. Short reads that overlap would otherwise never all be gone.
const HOLD: Duration = Duration::from_millis(20);

/// How long a caller goes on trying, and how long writes have between its tries.
const PATIENCE: Duration = Duration::from_millis(500);
const PAUSE: Duration = Duration::from_millis(50);

impl SqliteStore {
    /// Ends an erasure. If a long read is in the way, the caretaker takes over.
    pub(crate) async fn empty_log(&self) -> Result<(), StoreError> {
        self.shared.writer.note_old_bytes();
        self.call(self.shared.writer.empty_log()).await.map(drop)
    }
}

impl Writer {
    /// Has the log emptied soon: by this process, or if that ends first, by another.
    pub(crate) fn note_old_bytes(&self) {
        self.has_old_bytes.store(true, Ordering::SeqCst);
        self.turnstile.set_flag(true);
    }

    pub(crate) fn has_old_bytes(&self) -> bool {
        self.has_old_bytes.load(Ordering::SeqCst) || self.turnstile.is_flagged()
    }

    /// Repeats [`try_empty_log`](Self::try_empty_log) for a moment.
    pub(crate) async fn empty_log(&self) -> Result<bool, StoreError> {
        let give_up = Instant::now() + PATIENCE;
        while !self.try_empty_log().await? {
            if Instant::now() >= give_up {
                return Ok(false);
            }
            sleep(PAUSE).await;
        }
        Ok(true)
    }

    /// Moves the log into the database and empties it. Answers `false` if a reader or another
    /// writer was in the way.
    pub(crate) async fn try_empty_log(&self) -> Result<bool, StoreError> {
        let _no_writes = self.hold_writes().await;
        let mut anchor = self.anchor.lock().await;
        let Some(anchor) = anchor.as_mut() else { return Ok(false) };
        let _turn = self.turnstile.wait().await;
        let give_up = Instant::now() + HOLD;
        while self.files.may_checkpoint(self.floor.length()) {
            let checkpoint = sqlx::query_scalar::<_, bool>("PRAGMA wal_checkpoint(TRUNCATE)");
            match checkpoint.fetch_all(&mut *anchor).await {
                Ok(blocked) if blocked == [false] => {
                    // We still have the turn, so no write has begun that this would overlook.
                    self.has_old_bytes.store(false, Ordering::SeqCst);
                    self.turnstile.set_flag(false);
                    return Ok(true);
                }
                Err(error) if !is_busy(&error) => return Err(failed_commit(error)),
                _ if Instant::now() >= give_up => break,
                _ => sleep(POLL_INTERVAL).await,
            }
        }
        Ok(false)
    }
}
