//! A healthy source and a healthy tenant, beside others that are slow or hang.
//!
//! No store or process fails here, so every wait is the scheduler's doing. The troublesome lanes are
//! as many as the manual says that the reserve outlasts, or fewer.

use std::future::pending;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::time::{Instant, sleep};
use webhook_kit::testkit::{MemoryStore, TestEvent, TokioClock};
use webhook_kit::{
    BoxError, Call, Dispatcher, Endpoints, Intake, NewEndpoint, NewEvent, Publisher, Reply,
    Transport, Worker, async_trait,
};

use crate::node::paused_runtime;
use crate::scenario::{chance, up_to};

const HEALTHY: &str = "healthy";
/// Long enough for hanging calls to time out and be made again.
const EVENTS: usize = 12;
const PACE: Duration = Duration::from_secs(1);
/// A healthy call takes up to half of this.
pub(crate) const LONGEST_WAIT: Duration = Duration::from_millis(100);

/// When each healthy event began to be handled, or to be delivered.
#[derive(Clone, Default)]
struct Starts(Arc<Mutex<Vec<Instant>>>);

impl Starts {
    /// Does the work of the lane with this name. The others' names end in their time for a call.
    async fn work(&self, lane: &str) {
        match lane.rsplit('-').next().and_then(|millis| millis.parse().ok()) {
            Some(millis) => sleep(Duration::from_millis(millis)).await,
            None => {
                self.0.lock().unwrap_or_else(PoisonError::into_inner).push(Instant::now());
                sleep(up_to(LONGEST_WAIT / 2)).await;
            }
        }
    }

    fn longest_wait(&self, sent: &[Instant]) -> Duration {
        let starts = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let start = |index| starts.get(index).copied().unwrap_or_else(Instant::now);
        sent.iter().enumerate().map(|(index, at)| start(index) - *at).max().unwrap_or_default()
    }
}

#[async_trait]
impl Transport for Starts {
    async fn send(&self, call: &Call<'_>) -> Result<Reply, BoxError> {
        tokio::time::timeout(call.timeout, self.work(call.url)).await?;
        Ok(Reply::new(200, ""))
    }
}

/// The longest that a healthy event waited to be handled, and to be delivered.
pub(crate) fn longest_waits() -> [Duration; 2] {
    paused_runtime().block_on(play()).expect("the model store never fails")
}

async fn play() -> Result<[Duration; 2], BoxError> {
    let (clock, slots) = (TokioClock::new(), 8 * fastrand::usize(1..=3));
    let store = MemoryStore::with_clock(clock);
    let name = |number| {
        let millis = if chance(0.5) { 3_600_000 } else { fastrand::u32(1_500..4_000) };
        format!("noisy{number}-{millis}")
    };
    let noisy = Vec::from_iter((0..fastrand::usize(1..=slots / 8)).map(name));

    let (handled, delivered) = (Starts::default(), Starts::default());
    let mut worker = Worker::new(store.clone()).concurrency(slots);
    let endpoints = Endpoints::new(store.clone());
    for lane in noisy.iter().map(String::as_str).chain([HEALTHY]) {
        let (starts, source) = (handled.clone(), lane.to_owned());
        worker = worker.on(lane, async move |_| {
            starts.work(&source).await;
            Ok(())
        });
        for _ in 0..if lane == HEALTHY { 1 } else { fastrand::usize(1..=slots) } {
            let url = format!("https://customer.example/{lane}");
            endpoints.create(NewEndpoint::new(&url).tenant(lane)).await?;
        }
    }
    let dispatcher = Dispatcher::new(store.clone(), delivered.clone()).concurrency(slots);
    tokio::spawn(worker.run(pending::<()>()));
    tokio::spawn(dispatcher.clock(clock).run(pending::<()>()));

    let (intake, publisher) = (Intake::new(store.clone()), Publisher::new(store));
    let add = async |lane: &str, received: usize, published: usize| -> Result<(), BoxError> {
        let event = |_| TestEvent::new(lane, fastrand::u64(..).to_string()).arrival();
        intake.accept((0..received).map(event).collect()).await?;
        publisher
            .publish_all((0..published).map(|_| NewEvent::new("a", "{}").tenant(lane)))
            .await?;
        Ok(())
    };
    let mut sent = Vec::new();
    for number in 0..EVENTS {
        // They come one after another, so that each takes all that it can.
        if let Some(lane) = noisy.get(number) {
            add(lane, 2 * slots, 3).await?;
        }
        sleep(PACE / 2).await;
        sent.push(Instant::now());
        add(HEALTHY, 1, 1).await?;
        sleep(PACE / 2).await;
    }
    Ok([handled.longest_wait(&sent), delivered.longest_wait(&sent)])
}
