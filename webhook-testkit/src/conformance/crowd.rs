//! Many tasks on many keys, for the flaws that one race on one key seldom shows.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tokio::task::coop::consume_budget;

use super::{Fixture, Rig};

/// More keys than a cache with a round limit, such as 1,000 or 1,024, would keep.
pub(super) const MANY_KEYS: usize = 1_200;

/// A chase ends once this many calls have lost a key to another that overlapped them.
const OVERLAPS: usize = 1_000;

impl<F: Fixture> Rig<F> {
    /// Has all racers try for key 0, and move on together as soon as one has an answer. `take`
    /// says whether it won the key with this number. This returns the numbers that were won twice.
    ///
    /// In a store with no I/O, the gap between a check and an insert lasts under a microsecond,
    /// and tasks that start together rarely meet in it. So the chase goes on until calls have
    /// really overlapped often enough. A store on a server gets there within a few dozen keys.
    /// On a single core, calls overlap only when a thread is suspended, so it also ends after
    /// `most_keys`. That should be enough keys for several hundred time slices.
    pub(super) async fn chase<R>(&self, most_keys: usize, take: fn(Self, usize) -> R) -> Vec<usize>
    where
        R: Future<Output = bool> + Send + 'static,
    {
        let progress = Arc::new((AtomicUsize::new(0), AtomicUsize::new(0)));
        let racer = |rig: Self, _| {
            let progress = Arc::clone(&progress);
            async move {
                let ((front, overlaps), mut won) = (&*progress, Vec::new());
                while overlaps.load(Relaxed) < OVERLAPS && front.load(Relaxed) < most_keys {
                    let number = front.load(Relaxed);
                    if take(rig.clone(), number).await {
                        won.push(number);
                    } else {
                        overlaps.fetch_add(1, Relaxed);
                    }
                    front.fetch_max(number + 1, Relaxed);
                    consume_budget().await;
                }
                won
            }
        };
        let mut won = self.race(racer).await.concat();
        won.sort_unstable();
        won.windows(2).filter(|pair| pair[0] == pair[1]).map(|pair| pair[0]).collect()
    }
}
