//! The two ways in which a run ends.

use futures_util::FutureExt;
use tokio_util::sync::CancellationToken;

pub(crate) struct Stop {
    /// No more work is taken, and running jobs may take their time.
    pub(crate) retired: CancellationToken,
    /// The grace period of running jobs has begun. It implies `retired`.
    pub(crate) hurried: CancellationToken,
}

impl Stop {
    pub(crate) fn new() -> Self {
        let hurried = CancellationToken::new();
        Self { retired: hurried.child_token(), hurried }
    }

    /// Runs `work`, and passes `shutdown` and `retirement` on to it when they complete.
    pub(crate) async fn watching<T>(
        &self,
        shutdown: impl Future,
        retirement: impl Future,
        work: impl Future<Output = T>,
    ) -> T {
        let passing_on = async {
            tokio::join!(
                shutdown.map(|_| self.hurried.cancel()),
                retirement.map(|_| self.retired.cancel())
            );
            std::future::pending().await
        };
        tokio::select! {
            biased;
            never = passing_on => never,
            done = work => done,
        }
    }
}
