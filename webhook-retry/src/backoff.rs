use std::time::Duration;

use tokio::time::{Instant, sleep, timeout_at};
use webhook_core::RetryPolicy;
use webhook_core::store::{StoreError, StoreErrorKind};

/// The pause after this many store calls in a row have failed.
pub(crate) fn pause_after(failures: u32) -> Duration {
    let (first, cap) = (Duration::from_millis(25), Duration::from_secs(1));
    let policy = RetryPolicy::exponential(first, cap, u32::MAX).jitter(0.25);
    policy.wait_after(failures, fastrand::f64()).unwrap_or(cap)
}

/// Repeats a store call that is safe to repeat, for at most `patience`.
pub(crate) async fn persist<T, F>(
    patience: Duration,
    mut call: impl FnMut() -> F,
) -> Result<T, StoreError>
where
    F: Future<Output = Result<T, StoreError>>,
{
    let deadline = Instant::now() + patience;
    let mut failures = 0;
    loop {
        let error = match timeout_at(deadline, call()).await {
            Ok(Ok(answer)) => return Ok(answer),
            Ok(Err(error)) => error,
            Err(_) => {
                let cause = format!("no answer within {patience:?}");
                return Err(StoreError::in_doubt(StoreErrorKind::Unavailable, cause));
            }
        };
        failures += 1;
        let pause = pause_after(failures);
        let may_pass = matches!(
            error.kind(),
            StoreErrorKind::Unavailable | StoreErrorKind::Full | StoreErrorKind::Locked
        );
        if !may_pass || Instant::now() + pause >= deadline {
            return Err(error);
        }
        sleep(pause).await;
    }
}

/// Makes a store call that is safe to repeat, and once more if its reply was lost.
pub(crate) async fn repeat_if_in_doubt<T, F>(mut call: impl FnMut() -> F) -> Result<T, StoreError>
where
    F: Future<Output = Result<T, StoreError>>,
{
    match call().await {
        // Whatever the second failure is, the first call may still have happened.
        Err(first) if first.may_have_happened() => call().await.map_err(|_| first),
        answer => answer,
    }
}
