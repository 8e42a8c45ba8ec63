use std::fmt;
use std::sync::Arc;

use webhook_core::Arrival;
use webhook_core::store::{Accepted, Inbox, StoreError};

use crate::batcher::{BatchWrite, Batcher};

/// The way into an inbox. Concurrent accepts share one commit, and wake this process's workers.
///
/// The HTTP receiver has one inside. Use it directly for events that arrive some other way.
#[derive(Clone)]
pub struct Intake(Batcher<Accepts>);

struct Accepts(Arc<dyn Inbox>);

impl Intake {
    /// An intake for this store. Clones share their commits.
    pub fn new(store: impl Inbox) -> Self {
        Self(Batcher::new(Accepts(Arc::new(store))))
    }

    /// Stores the events in one transaction, and returns once they are durable.
    ///
    /// Dropping the future after its first poll does not stop the commit. It fails at once if
    /// 20,000 events or 128 MiB are waiting already. Calls that overlap may be stored in any order.
    pub async fn accept(&self, arrivals: Vec<Arrival>) -> Result<Vec<Accepted>, StoreError> {
        self.0.writer().0.check_caller()?;
        self.0.submit(arrivals).await
    }

    /// Waits until no commit is queued or in flight. Call it last when shutting down.
    pub async fn flush(&self) {
        self.0.flush().await;
    }
}

impl BatchWrite for Accepts {
    type Item = Arrival;
    type Answer = Accepted;

    async fn write(&self, arrivals: &[Arrival]) -> Result<Vec<Accepted>, StoreError> {
        let answers = self.0.accept(arrivals).await?;
        let stored = answers.iter().filter(|&&answer| answer == Accepted::Stored).count();
        if stored > 0 {
            self.0.inbox_signal().raise();
        }
        if let Some(activity) = self.0.activity() {
            activity.count(|counts| {
                counts.accepted += stored as u64;
                counts.duplicate += (answers.len() - stored) as u64;
            });
        }
        Ok(answers)
    }

    fn can_overlap(&self) -> bool {
        self.0.writes_in_parallel()
    }

    fn bytes(arrival: &Arrival) -> usize {
        arrival.payload.len()
    }
}

impl fmt::Debug for Intake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Intake").finish_non_exhaustive()
    }
}
