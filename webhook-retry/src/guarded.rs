use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt;
use webhook_core::HandlerError;

/// Runs a user's code, and turns a panic or a timeout into an ordinary failure.
pub(crate) async fn guarded<T>(
    timeout: Duration,
    work: impl Future<Output = Result<T, HandlerError>>,
) -> Result<T, HandlerError> {
    match tokio::time::timeout(timeout, AssertUnwindSafe(work).catch_unwind()).await {
        Ok(Ok(result)) => result,
        // A panic's message often quotes the data, as `unwrap` does, so it is not kept.
        Ok(Err(_panic)) => Err("the handler panicked".into()),
        Err(_) => Err(format!("the handler timed out after {timeout:?}").into()),
    }
}
