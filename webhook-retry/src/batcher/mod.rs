//! Group commit: writes that gather during one commit share the next.

mod line;

use std::ops::Range;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::{Notify, oneshot};
use tokio::time::Instant;
use webhook_core::Tenant;
use webhook_core::store::{StoreError, StoreErrorKind};

use self::line::{Line, Load};
use crate::lock;

/// How many submissions must be waiting before a second commit starts beside the one in flight.
/// Each commit has a fixed cost, so fewer than this do better to wait and share the next.
const WORTH_A_SECOND_COMMIT: usize = 16;

/// A store operation that writes many items in one transaction, and returns one result for each, in
/// order.
pub(crate) trait BatchWrite: Send + Sync + 'static {
    type Item: Send + Sync + 'static;
    type Answer: Send + 'static;

    fn write(
        &self,
        items: &[Self::Item],
    ) -> impl Future<Output = Result<Vec<Self::Answer>, StoreError>> + Send;

    /// Whether a second write may start while one is in flight.
    fn can_overlap(&self) -> bool {
        false
    }

    /// Whether one item can cause this error, so that the others may succeed without it. The batch
    /// has been tried for `_spent` so far.
    fn may_be_one_items_fault(error: &StoreError, _spent: Duration) -> bool {
        error.kind() == StoreErrorKind::Refused
    }

    fn bytes(item: &Self::Item) -> usize;
}

/// Commits submissions in batches. One that finds the batcher idle is committed at once, and those
/// that arrive meanwhile form the next batch, so there is no timer. Under load a second commit runs
/// beside the first, if the writer [can overlap](BatchWrite::can_overlap) them.
///
/// Its tasks are spawned on demand and end when the queue is empty. So a batcher can be built
/// outside a runtime, and at shutdown it needs only [`Batcher::flush`].
pub(crate) struct Batcher<W: BatchWrite>(Arc<Shared<W>>);

struct Shared<W: BatchWrite> {
    writer: W,
    queue: Mutex<Queue<W>>,
    idle: Notify,
}

struct Queue<W: BatchWrite> {
    submissions: Line<Submission<W>>,
    /// How many tasks are committing.
    drains: usize,
}

impl<W: BatchWrite> Shared<W> {
    fn should_commit(&self, queue: &Queue<W>, commits_in_flight: usize) -> bool {
        match commits_in_flight {
            0 => queue.submissions.len() > 0,
            1 => queue.submissions.len() >= WORTH_A_SECOND_COMMIT && self.writer.can_overlap(),
            _ => false,
        }
    }
}

type Reply<W> = oneshot::Sender<Result<Vec<<W as BatchWrite>::Answer>, StoreError>>;

struct Submission<W: BatchWrite> {
    items: Vec<W::Item>,
    reply: Reply<W>,
}

impl<W: BatchWrite> Batcher<W> {
    pub(crate) fn new(writer: W) -> Self {
        let queue = Queue { submissions: Line::new(), drains: 0 };
        Self(Arc::new(Shared { writer, queue: Mutex::new(queue), idle: Notify::new() }))
    }

    pub(crate) fn writer(&self) -> &W {
        &self.0.writer
    }

    /// Commits the items together. Once polled, dropping the future does not stop the write.
    pub(crate) async fn submit(&self, items: Vec<W::Item>) -> Result<Vec<W::Answer>, StoreError> {
        self.submit_for(None, 0, items).await
    }

    /// The same for items that write this many rows besides their own, in the tenant's turn.
    pub(crate) async fn submit_for(
        &self,
        tenant: Option<Tenant>,
        rows: usize,
        items: Vec<W::Item>,
    ) -> Result<Vec<W::Answer>, StoreError> {
        let load = Load::new(items.len(), items.iter().map(W::bytes).sum(), rows);
        let (reply, answer) = oneshot::channel();
        let needs_drain = {
            let mut queue = lock(&self.0.queue);
            if !queue.submissions.try_push(Submission { items, reply }, load, tenant) {
                let cause = "too many writes are waiting for it";
                return Err(StoreError::not_done(StoreErrorKind::Unavailable, cause));
            }
            let needs_drain = self.0.should_commit(&queue, queue.drains);
            queue.drains += usize::from(needs_drain);
            needs_drain
        };
        if needs_drain {
            tokio::spawn(Drain { shared: Arc::clone(&self.0), is_finished: false }.run());
        }
        answer.await.unwrap_or_else(|_| Err(in_doubt("the runtime stopped during the write")))
    }

    /// Waits until nothing is queued or in flight.
    pub(crate) async fn flush(&self) {
        let idle = self.0.idle.notified();
        if lock(&self.0.queue).drains > 0 {
            idle.await;
        }
    }
}

impl<W: BatchWrite> Clone for Batcher<W> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

/// A task that empties the queue.
struct Drain<W: BatchWrite> {
    shared: Arc<Shared<W>>,
    is_finished: bool,
}

impl<W: BatchWrite> Drain<W> {
    async fn run(mut self) {
        while let Some(batch) = self.next_batch() {
            self.commit(batch).await;
        }
    }

    fn next_batch(&mut self) -> Option<Vec<Submission<W>>> {
        let mut queue = lock(&self.shared.queue);
        if !self.shared.should_commit(&queue, queue.drains - 1) {
            self.is_finished = true;
            queue.drains -= 1;
            if queue.drains == 0 {
                self.shared.idle.notify_waiters();
            }
            return None;
        }
        Some(queue.submissions.pop_batch())
    }

    async fn commit(&self, batch: Vec<Submission<W>>) {
        let mut items = Vec::new();
        let mut waiters: Vec<(Range<usize>, Reply<W>)> = Vec::with_capacity(batch.len());
        for submission in batch {
            waiters.push((items.len()..items.len() + submission.items.len(), submission.reply));
            items.extend(submission.items);
        }

        let (mut groups, began) = (vec![waiters], Instant::now());
        while let Some(mut group) = groups.pop() {
            let (Some((first, _)), Some((last, _))) = (group.first(), group.last()) else {
                continue;
            };
            match self.write(&items[first.start..last.end]).await {
                Ok(answers) => {
                    let mut answers = answers.into_iter();
                    for (range, reply) in group {
                        let _hung_up = reply.send(Ok(answers.by_ref().take(range.len()).collect()));
                    }
                }
                // One bad item makes the store refuse the whole transaction. Each half is tried
                // again by itself, so that in the end only the submission with that item fails.
                Err(error)
                    if W::may_be_one_items_fault(&error, began.elapsed()) && group.len() > 1 =>
                {
                    let later = group.split_off(group.len() / 2);
                    groups.extend([later, group]);
                }
                Err(error) => {
                    for (_, reply) in group {
                        let _hung_up = reply.send(Err(error.clone()));
                    }
                }
            }
        }
    }

    async fn write(&self, items: &[W::Item]) -> Result<Vec<W::Answer>, StoreError> {
        let written = AssertUnwindSafe(self.shared.writer.write(items)).catch_unwind().await;
        match written.map_err(|_| in_doubt("it panicked"))?? {
            answers if answers.len() == items.len() => Ok(answers),
            _ => Err(in_doubt("it did not answer once for each record")),
        }
    }
}

/// A task is dropped unfinished when its runtime stops. It must then leave the count of `drains`,
/// or callers on another runtime would wait for it and never start a task of their own. If it was
/// the last, the queued submissions are dropped, which fails their callers.
impl<W: BatchWrite> Drop for Drain<W> {
    fn drop(&mut self) {
        if !self.is_finished {
            let mut queue = lock(&self.shared.queue);
            queue.drains -= 1;
            if queue.drains == 0 {
                queue.submissions = Line::new();
                self.shared.idle.notify_waiters();
            }
        }
    }
}

fn in_doubt(cause: &'static str) -> StoreError {
    StoreError::in_doubt(StoreErrorKind::Unavailable, cause)
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;
    use futures_util::poll;
    use tokio::sync::{Semaphore, mpsc};

    use super::*;

    /// Reports the size of each write, and blocks the write until the test closes the semaphore.
    struct Held {
        sizes: mpsc::UnboundedSender<usize>,
        gate: Semaphore,
    }

    impl BatchWrite for Held {
        type Item = usize;
        type Answer = usize;

        async fn write(&self, items: &[usize]) -> Result<Vec<usize>, StoreError> {
            self.sizes.send(items.len()).unwrap();
            self.gate.acquire().await.unwrap_err();
            Ok(items.to_vec())
        }

        fn can_overlap(&self) -> bool {
            true
        }

        fn bytes(_: &usize) -> usize {
            0
        }
    }

    #[tokio::test]
    async fn a_long_queue_gets_a_second_commit_and_no_third() {
        let (sizes, mut written) = mpsc::unbounded_channel();
        let batcher = Batcher::new(Held { sizes, gate: Semaphore::new(0) });
        let mut waves = Vec::new();
        for (items, starts) in [(0..1, Some(1)), (1..16, None), (16..17, Some(16)), (17..40, None)]
        {
            let mut wave = Box::pin(join_all(items.map(|item| batcher.submit(vec![item]))));
            assert!(poll!(&mut wave).is_pending());
            tokio::task::yield_now().await;
            assert_eq!(written.try_recv().ok(), starts);
            waves.push(wave);
        }
        tokio::join!(batcher.flush(), async { batcher.writer().gate.close() });
        assert_eq!(written.try_recv().ok(), Some(23));
        let answers = join_all(waves).await.into_iter().flatten().flat_map(Result::unwrap);
        assert!(answers.eq(0..40));
    }
}
