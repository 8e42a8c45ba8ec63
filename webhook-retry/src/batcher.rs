//! Group commit: writes that gather during one commit share the next.

use std::collections::VecDeque;
use std::ops::Range;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};

use futures_util::FutureExt;
use tokio::sync::{Notify, oneshot};
use webhook_core::store::{StoreError, StoreErrorKind};

use crate::lock;

/// What one commit carries, unless a single submission is larger.
const BATCH: Load = Load { items: 1_000, bytes: 8 << 20 };
/// What may wait behind the commit in flight, unless a single submission is larger.
const QUEUE: Load = Load { items: 20_000, bytes: 128 << 20 };

/// One transaction of a store that answers once for each item.
pub(crate) trait BatchWrite: Send + Sync + 'static {
    type Item: Send + Sync + 'static;
    type Answer: Send + 'static;

    fn write(
        &self,
        items: &[Self::Item],
    ) -> impl Future<Output = Result<Vec<Self::Answer>, StoreError>> + Send;

    fn bytes(item: &Self::Item) -> usize;
}

/// Keeps one commit in flight, with no timer. Its task lives only while there is work, so a
/// batcher can be built outside a runtime and needs no shutdown but [`Batcher::flush`].
pub(crate) struct Batcher<W: BatchWrite>(Arc<Shared<W>>);

struct Shared<W: BatchWrite> {
    writer: W,
    queue: Mutex<Queue<W>>,
    idle: Notify,
}

struct Queue<W: BatchWrite> {
    submissions: VecDeque<Submission<W>>,
    load: Load,
    is_draining: bool,
}

type Reply<W> = oneshot::Sender<Result<Vec<<W as BatchWrite>::Answer>, StoreError>>;

struct Submission<W: BatchWrite> {
    items: Vec<W::Item>,
    load: Load,
    reply: Reply<W>,
}

#[derive(Clone, Copy, Default)]
struct Load {
    items: usize,
    bytes: usize,
}

impl Load {
    /// Adds `more` if that stays within the limit, or if there is nothing else.
    fn try_add(&mut self, more: Load, limit: Load) -> bool {
        let sum = Load { items: self.items + more.items, bytes: self.bytes + more.bytes };
        let fits = self.items == 0 || (sum.items <= limit.items && sum.bytes <= limit.bytes);
        if fits {
            *self = sum;
        }
        fits
    }
}

impl<W: BatchWrite> Batcher<W> {
    pub(crate) fn new(writer: W) -> Self {
        let queue =
            Queue { submissions: VecDeque::new(), load: Load::default(), is_draining: false };
        Self(Arc::new(Shared { writer, queue: Mutex::new(queue), idle: Notify::new() }))
    }

    pub(crate) fn writer(&self) -> &W {
        &self.0.writer
    }

    /// Commits the items together. Once polled, dropping the future does not stop the write.
    pub(crate) async fn submit(&self, items: Vec<W::Item>) -> Result<Vec<W::Answer>, StoreError> {
        let load = Load { items: items.len(), bytes: items.iter().map(W::bytes).sum() };
        let (reply, answer) = oneshot::channel();
        let was_draining = {
            let mut queue = lock(&self.0.queue);
            if !queue.load.try_add(load, QUEUE) {
                let cause = "too many writes are waiting for it";
                return Err(StoreError::not_done(StoreErrorKind::Unavailable, cause));
            }
            queue.submissions.push_back(Submission { items, load, reply });
            std::mem::replace(&mut queue.is_draining, true)
        };
        if !was_draining {
            tokio::spawn(Drain { shared: Arc::clone(&self.0), is_finished: false }.run());
        }
        answer.await.unwrap_or_else(|_| Err(in_doubt("the runtime stopped during the write")))
    }

    /// Waits until nothing is queued or in flight.
    pub(crate) async fn flush(&self) {
        let idle = self.0.idle.notified();
        if lock(&self.0.queue).is_draining {
            idle.await;
        }
    }
}

impl<W: BatchWrite> Clone for Batcher<W> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

/// The task that empties the queue.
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
        if queue.submissions.is_empty() {
            (queue.is_draining, self.is_finished) = (false, true);
            self.shared.idle.notify_waiters();
            return None;
        }
        let mut taken = Load::default();
        let count = queue.submissions.iter().take_while(|s| taken.try_add(s.load, BATCH)).count();
        queue.load.items -= taken.items;
        queue.load.bytes -= taken.bytes;
        Some(queue.submissions.drain(..count).collect())
    }

    async fn commit(&self, batch: Vec<Submission<W>>) {
        let mut items = Vec::new();
        let mut waiters: Vec<(Range<usize>, Reply<W>)> = Vec::with_capacity(batch.len());
        for submission in batch {
            waiters.push((items.len()..items.len() + submission.items.len(), submission.reply));
            items.extend(submission.items);
        }

        let mut groups = vec![waiters];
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
                // Halve the group until the submission with the bad row fails alone.
                Err(error) if error.kind() == StoreErrorKind::Refused && group.len() > 1 => {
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

/// If the task's runtime stops, fails those who wait, so that a caller on another runtime can
/// start a new task.
impl<W: BatchWrite> Drop for Drain<W> {
    fn drop(&mut self) {
        if !self.is_finished {
            let mut queue = lock(&self.shared.queue);
            queue.submissions.clear();
            (queue.load, queue.is_draining) = (Load::default(), false);
            self.shared.idle.notify_waiters();
        }
    }
}

fn in_doubt(cause: &'static str) -> StoreError {
    StoreError::in_doubt(StoreErrorKind::Unavailable, cause)
}
