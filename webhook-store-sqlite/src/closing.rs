//! Leaves the database whole in its one file.

use std::time::Duration;

use sqlx::{Connection, SqlitePool};
use tokio::time::timeout;
use webhook_core::store::StoreError;

use crate::error::{not_done, unavailable};
use crate::writer::Writer;

/// How long readers get to close. Their statements are interrupted, so they need far less.
const READERS_PATIENCE: Duration = Duration::from_secs(2);

/// Closes every connection, the anchor last. `is_rescued` says that the files have been lost, and
/// that the log has been saved since, so what is in it now is someone else's.
pub(crate) async fn close(
    writer: &Writer,
    readers: &[SqlitePool],
    is_rescued: bool,
) -> Result<(), StoreError> {
    let were_in_place = writer.inspect_files().await;
    writer.files.report_closed();
    writer.census.interrupt_readers();
    drop(writer.hold_writes().await.take());
    let others = async {
        for pool in readers {
            pool.close().await;
        }
        writer.census.all_closed().await;
    };
    // One that stays open keeps only an empty log in being.
    timeout(READERS_PATIENCE, others).await.ok();

    if !writer.files.may_checkpoint(writer.floor.length()) {
        // The last connection to close would copy the log into the file, and damage it.
        std::mem::forget(writer.anchor.lock().await.take());
        return were_in_place;
    }
    let emptied = if is_rescued { Ok(true) } else { writer.empty_log().await };
    // SQLite deletes the log if no other connection is open, so two processes that closed at the
    // same instant would each leave it to the other.
    let _turn = writer.turnstile.wait().await;
    if let Some(anchor) = writer.anchor.lock().await.take() {
        anchor.close().await.map_err(not_done)?;
    }
    were_in_place?;
    match emptied? {
        true => Ok(()),
        false => Err(unavailable(
            "another connection is using the database, so recent writes are still in its -wal \
             file: close that connection before you copy or replace the database",
        )),
    }
}
