//! Knows when the store's connections have all closed.
//!
//! A dropped connection closes on its own thread, which sqlx gives no way to wait for.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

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

    /// Also lets [`interrupt_readers`](Self::interrupt_readers) end the connection's statement.
    pub(crate) async fn count_reader(&self, connection: &mut SqliteConnection) -> sqlx::Result<()> {
        let is_closing = Arc::clone(&self.is_closing);
        let may_continue = move || !is_closing.load(Ordering::Relaxed);
        connection.lock_handle().await?.set_progress_handler(INTERRUPT_INTERVAL, may_continue);
        self.count(connection).await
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
