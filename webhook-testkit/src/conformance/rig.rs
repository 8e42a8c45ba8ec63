use std::fmt;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use tokio::sync::Barrier;
use tokio::task::JoinSet;
use webhook_core::store::Token;

use super::Fixture;
use crate::unique_number;

/// The unit of every lease and wait. A case ends long before one passes by itself.
pub(super) const HOUR: Duration = Duration::from_secs(60 * 60);
pub(super) const YEAR: Duration = Duration::from_secs(365 * 24 * 60 * 60);
pub(super) const RACERS: usize = 32;

const THREADS: usize = 4;
const TIME_LIMIT: Duration = Duration::from_secs(10 * 60);

/// Runs one case on a new fixture, in a multi-thread runtime of its own.
///
/// It panics if the store is wrong, or if the case takes over ten minutes.
pub fn run<F: Fixture>(factory: impl AsyncFnOnce() -> F, case: impl AsyncFnOnce(Rig<F>)) {
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(THREADS).enable_all().build();
    runtime.expect("a runtime for the case").block_on(async {
        let case = async { case(Rig::new(factory().await)).await };
        tokio::time::timeout(TIME_LIMIT, case).await.expect("the case hangs");
    });
}

/// A fixture as a case takes it, shared between the case's tasks.
pub struct Rig<F>(Arc<F>);

impl<F: Fixture> Rig<F> {
    /// Prepares a new fixture for one case.
    pub fn new(fixture: F) -> Self {
        Self(Arc::new(fixture))
    }

    pub(super) fn fixture(&self) -> &F {
        &self.0
    }

    pub(super) fn store(&self) -> &F::Store {
        self.0.store()
    }

    pub(super) async fn advance(&self, by: Duration) {
        self.0.advance(by).await;
    }

    /// Starts [`RACERS`] tasks at the same moment, and returns their answers in any order.
    pub(super) async fn race<R>(&self, racer: impl Fn(Self, usize) -> R) -> Vec<R::Output>
    where
        R: Future<Output: Send> + Send + 'static,
    {
        let start = Arc::new(Barrier::new(RACERS));
        let racers = (0..RACERS).map(|index| {
            let (start, racing) = (start.clone(), racer(self.clone(), index));
            async move {
                start.wait().await;
                racing.await
            }
        });
        racers.collect::<JoinSet<_>>().join_all().await
    }
}

impl<F> Clone for Rig<F> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<F> fmt::Debug for Rig<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rig").finish_non_exhaustive()
    }
}

/// A new token. All begin alike, and with bytes that do not survive as text.
pub(super) fn token() -> Token {
    Token::new((0xFF00 << 112 | u128::from(unique_number())).to_be_bytes())
}

/// Drops a call once it has been polled this often, unless it ends before.
pub(super) async fn abandon(mut polls: usize, call: impl Future) {
    let mut call = pin!(call);
    poll_fn(|context| {
        polls -= 1;
        let is_over = call.as_mut().poll(context).is_ready() || polls == 0;
        if is_over { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
}

/// Every byte value, in an order that no store can compress.
pub(super) fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    bytes
}

pub(super) fn count<T: PartialEq>(answers: &[T], wanted: T) -> usize {
    answers.iter().filter(|answer| **answer == wanted).count()
}

/// The most calls that a rate limit allows in this time.
pub(super) fn most_calls(per_second: u32, time: Duration) -> usize {
    (f64::from(per_second) * (time.as_secs_f64() + 1.0)) as usize
}
