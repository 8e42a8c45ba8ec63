//! Offers numbered events, each until it is acknowledged.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use tokio::runtime::Handle;
use tokio::task::JoinSet;

/// A stage fails if nothing moves for this long.
pub(crate) const PATIENCE: Duration = Duration::from_secs(120);
const PAUSE: Duration = Duration::from_millis(50);

pub(crate) struct Load {
    counts: Arc<Counts>,
    least: u32,
    _tasks: JoinSet<()>,
}

#[derive(Default)]
struct Counts {
    offered: AtomicU32,
    acknowledged: AtomicU32,
    running: AtomicU32,
    may_stop: AtomicBool,
}

impl Load {
    /// Runs until it is finished, which takes at least `least` events. `offer` says whether
    /// these events were acknowledged.
    pub(crate) fn start<F: Future<Output = bool> + Send>(
        runtime: &Handle,
        least: u32,
        (tasks, batch): (u32, u32),
        offer: impl FnOnce(Range<u32>) -> F + Clone + Send + 'static,
    ) -> Self {
        let counts = Arc::new(Counts { running: tasks.into(), ..Counts::default() });
        let mut spawned = JoinSet::new();
        for _ in 0..tasks {
            let (counts, offer) = (Arc::clone(&counts), offer.clone());
            let task = async move {
                while !counts.may_stop.load(SeqCst) {
                    let first = counts.offered.fetch_add(batch, SeqCst);
                    while !offer.clone()(first..first + batch).await {
                        tokio::time::sleep(PAUSE).await;
                    }
                    counts.acknowledged.fetch_add(batch, SeqCst);
                }
                counts.running.fetch_sub(1, SeqCst);
            };
            spawned.spawn_on(task, runtime);
        }
        Self { counts, least, _tasks: spawned }
    }

    /// Waits until this share of the events is acknowledged, and at least one more than now.
    pub(crate) fn wait_for_share(&self, part: usize, of: usize) -> Result<u32> {
        let acknowledged = || self.counts.acknowledged.load(SeqCst);
        let target = (self.least as usize * part / of).max(acknowledged() as usize + 1) as u32;
        wait_until_none(|| Some(target.saturating_sub(acknowledged()).into()))?;
        Ok(acknowledged())
    }

    /// Answers with the number of events, all of which were acknowledged.
    pub(crate) fn finish(self) -> Result<u32> {
        let Counts { acknowledged, running, may_stop, .. } = &*self.counts;
        self.wait_for_share(1, 1)?;
        may_stop.store(true, SeqCst);
        wait_until_none(|| Some(running.load(SeqCst).into()))?;
        Ok(acknowledged.load(SeqCst))
    }
}

/// Waits until nothing is left, for as long as the amount keeps changing. `None` is "unknown".
pub(crate) fn wait_until_none(mut left: impl FnMut() -> Option<u64>) -> Result<()> {
    let (mut last, mut changed_at) = (None, Instant::now());
    loop {
        match left() {
            Some(0) => return Ok(()),
            Some(now) if Some(now) != last => (last, changed_at) = (Some(now), Instant::now()),
            _ if changed_at.elapsed() > PATIENCE => bail!("nothing has moved for {PATIENCE:?}"),
            _ => {}
        }
        std::thread::sleep(PAUSE);
    }
}
