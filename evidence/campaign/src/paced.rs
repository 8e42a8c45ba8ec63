//! An ordered endpoint and a limited one, which the campaign serves itself, so that no fault
//! touches what it sees of them.

use std::collections::BTreeSet;
use std::future::IntoFuture;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use axum::Router;
use axum::extract::Path;
use axum::routing::post;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::sleep;
use webhook_kit::store::Outbox;
use webhook_kit::{Endpoints, NewEndpoint, NewEvent, Publisher};

use crate::setup::NODES;

const TENANT: &str = "paced";
const RATE_LIMIT: u32 = 10;
/// A burst takes the limited endpoint longer than a frozen node's calls could account for.
const BURST: u32 = 60;
const PAUSE: Duration = Duration::from_secs(8);

/// Whether it was to the ordered endpoint, its event's number, and its time.
type Call = (bool, u32, Instant);

pub(crate) struct Paced {
    calls: Arc<Mutex<Vec<Call>>>,
    /// Every event below this was acknowledged.
    published: Arc<AtomicU32>,
    _serving: JoinSet<std::io::Result<()>>,
    publishing: JoinSet<()>,
}

/// The damage to the two endpoints.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Damage {
    pub(crate) lost: usize,
    pub(crate) backwards: usize,
    pub(crate) too_fast: usize,
}

impl Paced {
    /// Creates the endpoints, and publishes to them in bursts until [`Self::stop_publishing`].
    pub(crate) async fn start(store: impl Outbox, endpoints: &Endpoints) -> Result<Self> {
        let (listener, calls) =
            (TcpListener::bind("127.0.0.1:0").await?, Arc::<Mutex<Vec<_>>>::default());
        let address = listener.local_addr()?;
        let at =
            |is_ordered| NewEndpoint::new(&format!("http://{address}/{is_ordered}")).tenant(TENANT);
        endpoints.create(at(true).ordered(true)).await?;
        endpoints.create(at(false).rate_limit(RATE_LIMIT)).await?;
        let seen = Arc::clone(&calls);
        let note = async move |Path(is_ordered): Path<bool>, number: String| {
            let call = number.parse().map(|number| (is_ordered, number, Instant::now()));
            seen.lock().unwrap_or_else(PoisonError::into_inner).extend(call);
        };
        let (mut serving, mut publishing) = (JoinSet::new(), JoinSet::new());
        serving
            .spawn(axum::serve(listener, Router::new().route("/{kind}", post(note))).into_future());

        let (publisher, published) = (Publisher::new(store), Arc::<AtomicU32>::default());
        let next = Arc::clone(&published);
        publishing.spawn(async move {
            loop {
                let number = next.load(Ordering::SeqCst);
                let event = NewEvent::new("paced", number.to_string()).tenant(TENANT);
                if publisher.publish(event.id(&*format!("paced-{number}"))).await.is_err() {
                    sleep(Duration::from_millis(100)).await;
                } else if next.fetch_add(1, Ordering::SeqCst) % BURST == BURST - 1 {
                    sleep(PAUSE).await;
                }
            }
        });
        Ok(Self { calls, published, _serving: serving, publishing })
    }

    pub(crate) async fn stop_publishing(&mut self) {
        self.publishing.shutdown().await;
    }

    pub(crate) fn damage(&self) -> Damage {
        let calls = self.calls.lock().unwrap_or_else(PoisonError::into_inner);
        damage(&calls, self.published.load(Ordering::SeqCst))
    }
}

/// A node that wakes from a freeze may repeat an old call, so the order is that of first calls. And
/// each node may make one lease's calls late, which the bound on the rate allows for.
fn damage(calls: &[Call], published: u32) -> Damage {
    let (mut seen, mut damage, mut last) = (BTreeSet::new(), Damage::default(), None);
    let (most_saved, mut saved) = (f64::from(RATE_LIMIT) * (1.0 + NODES as f64 / 2.0), None);
    for &(is_ordered, number, at) in calls {
        let is_first = seen.insert((is_ordered, number));
        if is_ordered && is_first {
            damage.backwards += usize::from(last.replace(number) > Some(number));
        } else if !is_ordered {
            let refill = |(left, since): (f64, Instant)| {
                left + f64::from(RATE_LIMIT) * at.duration_since(since).as_secs_f64()
            };
            let left = saved.map_or(most_saved, refill).min(most_saved) - 1.0;
            damage.too_fast += usize::from(left < 0.0);
            saved = Some((left.max(0.0), at));
        }
    }
    let all = (0..published).flat_map(|number| [(true, number), (false, number)]);
    Damage { lost: all.filter(|call| !seen.contains(call)).count(), ..damage }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_damage_is_counted() {
        let now = Instant::now();
        let ordered = [0, 2, 1, 0].map(|number| (true, number, now));
        let limited = (0..30).map(|number| (false, number, now));
        let calls = Vec::from_iter(ordered.into_iter().chain(limited));
        assert_eq!(damage(&calls, 4), Damage { lost: 1, backwards: 1, too_fast: 5 });
    }
}
