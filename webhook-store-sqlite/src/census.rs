//! Knows when the store's connections have all closed.
//!
//! A dropped connection closes on its own thread, which sqlx gives no way to wait for.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use sqlx::SqliteConnection;
use tokio::time::sleep;

use crate::turnstile::POLL_INTERVAL;

/// How many of SQLite's instructions run between checks for an abandoned statement.
pub(crate) const INTERRUPT_INTERVAL: i32 = 10_000;

#[derive(Debug, Default)]
pub(crate) struct Census {
    /// Each open connection has a clone.
    token: Arc<()>,
    is_closing: Arc<AtomicBool>,
}

impl Census {
    pub(crate) async fn count(&self, connection: &mut SqliteConnection) -> sqlx::Result<()> {
        let token = Arc::clone(&self.token);
        // Nothing sorts by this. A collation is the one hook that is dropped only after SQLite has
        // let go of the files.
        connection.lock_handle().await?.create_collation("webhook_census", move |a, b| {
            let _held = &token;
            a.cmp(b)
        })
    }

    /// Ends the connection's statement after `limit`, when its caller has given up, or at
    /// [`interrupt_readers`](Self::interrupt_readers). Slow searches would otherwise keep every reader.
    pub(crate) async fn limit_reader(
        &self,
        connection: &mut SqliteConnection,
        limit: Duration,
    ) -> sqlx::Result<()> {
        let (is_closing, began) = (Arc::clone(&self.is_closing), Instant::now());
        let may_continue = move || !is_closing.load(Ordering::Relaxed) && began.elapsed() < limit;
        connection.lock_handle().await?.set_progress_handler(INTERRUPT_INTERVAL, may_continue);
        Ok(())
    }

    pub(crate) fn interrupt_readers(&self) {
        self.is_closing.store(true, Ordering::Relaxed);
    }

    /// Waits without limit; the caller sets one.
    pub(crate) async fn all_closed(&self) {
        while Arc::strong_count(&self.token) > 1 {
            sleep(POLL_INTERVAL).await;
        }
    }
}
