//! The signals that stop the server.

use tokio_util::sync::CancellationToken;
use webhook_kit::shutdown_signal;

/// A token that SIGINT or SIGTERM cancels. From this call on, neither ends the process.
pub(crate) fn on_signal() -> CancellationToken {
    let (signal, stop) = (shutdown_signal(), CancellationToken::new());
    let guard = stop.clone().drop_guard();
    tokio::spawn(async move {
        signal.await;
        drop(guard);
    });
    stop
}
