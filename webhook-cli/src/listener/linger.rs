//! Closing a connection whose client may still be sending.

use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt, copy, sink};
use tokio::net::TcpStream;
use tokio::time::timeout;

const LONGEST: Duration = Duration::from_secs(30);
/// A client that sends less than this in a step has finished, or is only trickling.
const STEP_BYTES: u64 = 16 << 10;
const STEP: Duration = Duration::from_secs(2);

/// Discards what still arrives, and then closes.
///
/// Closing a socket that has unread bytes resets it. A client that reads only after it has sent
/// its whole body would then see a broken pipe instead of our refusal.
pub(super) async fn close(mut socket: TcpStream) {
    let _ = socket.shutdown().await;
    let _ = timeout(LONGEST, async { while discard_step(&mut socket).await {} }).await;
}

async fn discard_step(socket: &mut TcpStream) -> bool {
    let discarded = timeout(STEP, copy(&mut socket.take(STEP_BYTES), &mut sink())).await;
    matches!(discarded, Ok(Ok(STEP_BYTES)))
}
