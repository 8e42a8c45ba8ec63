use std::fmt;
use std::sync::Arc;

use webhook_core::store::{Accepted, Happening, Inbox, InboxFilter, Page, StoreError, Tenants};
use webhook_core::{Arrival, ConfigError, Remains, Source};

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

    /// Fails if the store, as it is set up, must not be given this source's events.
    pub fn check_source(&self, source: &Source) -> Result<(), ConfigError> {
        let store = &self.0.writer().0;
        let ordering = if source.is_ordered() { store.check_ordering() } else { Ok(()) };
        let refuse = |error: StoreError| {
            ConfigError::new(format!("the source {}: {}", source.name(), error.inner()))
        };
        store.check_durable().and(ordering).map_err(refuse)
    }

    /// Stores the events, and returns once they are all durable.
    ///
    /// Dropping the future after its first poll does not stop the commit. It fails at once if
    /// 20,000 events or 128 MiB are waiting already. Calls that overlap may be stored in any order.
    pub async fn accept(&self, arrivals: Vec<Arrival>) -> Result<Vec<Accepted>, StoreError> {
        self.0.writer().0.check_caller()?;
        if arrivals.is_empty() {
            return Ok(Vec::new());
        }
        let has_former_key = |(_, arrival): &(usize, &Arrival)| arrival.former_key.is_some();
        let with_former_keys = arrivals.iter().enumerate().filter(has_former_key);
        let with_former_keys = Vec::from_iter(with_former_keys.map(|(at, it)| (at, it.clone())));
        let answers = self.0.submit(arrivals).await?;
        if !answers.contains(&Accepted::KnownFormerly) {
            return Ok(answers);
        }
        // This is rare, and its future is large. In a box, it costs the other requests nothing.
        Box::pin(self.judge_former_keys(with_former_keys, answers)).await
    }

    /// An arrival whose former key is known may be a copy of that old event, or another event that
    /// shares the key. Telling them apart takes more reads, so it is done in the caller's task, where
    /// it holds up nobody else's commit.
    async fn judge_former_keys(
        &self,
        with_former_keys: Vec<(usize, Arrival)>,
        mut answers: Vec<Accepted>,
    ) -> Result<Vec<Accepted>, StoreError> {
        let (mut places, mut others) = (Vec::new(), Vec::new());
        for (place, mut arrival) in with_former_keys {
            if answers[place] == Accepted::KnownFormerly {
                answers[place] = Accepted::Duplicate;
                if self.0.writer().only_shares_former_key(&arrival).await? {
                    arrival.former_key = None;
                    places.push(place);
                    others.push(arrival);
                } else if let Some(activity) = self.0.writer().0.activity() {
                    activity.count(&arrival.envelope.source, Happening::Duplicate, 1);
                }
            }
        }
        if !others.is_empty() {
            for (place, answer) in places.into_iter().zip(self.0.submit(others).await?) {
                answers[place] = answer;
            }
        }
        Ok(answers)
    }

    /// Waits until no commit is queued or in flight. Call it last when shutting down.
    pub async fn flush(&self) {
        self.0.flush().await;
    }
}

impl Accepts {
    /// Whether what format 1 kept under the arrival's former key is another event.
    async fn only_shares_former_key(&self, arrival: &Arrival) -> Result<bool, StoreError> {
        let Some(former) = &arrival.former_key else { return Ok(false) };
        let mut filter = InboxFilter::new(Tenants::All);
        filter.key = Some(former.key());
        let entry = self.0.list_events(&filter, Page::first(1)).await?.pop();
        let payload = match &entry {
            Some(_) => self.0.event_payload(&Tenants::All, former.key()).await?,
            None => None,
        };
        let envelope = entry.as_ref().map(|entry| &entry.envelope);
        Ok(!former.is_same_event(Remains { envelope, payload: payload.as_deref() }))
    }
}

impl BatchWrite for Accepts {
    type Item = Arrival;
    type Answer = Accepted;

    async fn write(&self, arrivals: &[Arrival]) -> Result<Vec<Accepted>, StoreError> {
        let answers = self.0.accept(arrivals).await?;
        if answers.contains(&Accepted::Stored) {
            self.0.inbox_signal().raise();
        }
        if let Some(activity) = self.0.activity() {
            let sources = arrivals.iter().map(|arrival| &arrival.envelope.source);
            for run in Vec::from_iter(sources.zip(&answers)).chunk_by(|one, next| one == next) {
                let what = match run[0].1 {
                    Accepted::Stored => Happening::Accepted,
                    Accepted::Duplicate => Happening::Duplicate,
                    Accepted::KnownFormerly => continue,
                };
                activity.count(run[0].0, what, run.len() as u64);
            }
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
