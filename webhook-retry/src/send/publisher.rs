use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};
use webhook_core::store::{
    Accepted, Outbox, Publication, StoreError, StoreErrorKind, Token, TransactionalOutbox,
};
use webhook_core::{ConfigError, EventId, NewEvent};

use super::SendError;
use super::fan_outs::FanOuts;
use crate::backoff::{pause_after, repeat_if_in_doubt};
use crate::batcher::{BatchWrite, Batcher};
use crate::new_id;

const MAX_EVENTS_PER_CALL: usize = 1_000;
/// How long an event waits for an open transaction that has published its id.
const LOCK_PATIENCE: Duration = Duration::from_secs(5);
/// How long a batch is split in search of a locked id. A lock on a whole table would fail every half.
const SEARCH_FOR_LOCKED_ID: Duration = Duration::from_secs(1);

/// The way into an outbox. Each event gets one delivery for every endpoint of its tenant that
/// subscribes to its type, and a [`Dispatcher`](crate::Dispatcher) sends those.
///
/// Clones are cheap, and their concurrent calls share commits of about 2,000 deliveries each. Tenants
/// take turns, and one that has 192,000 deliveries waiting is refused at once.
pub struct Publisher<S> {
    store: Arc<S>,
    batcher: Batcher<Publishes>,
    fan_outs: Arc<FanOuts>,
    max_payload: usize,
}

/// With `S` in here, rustc cannot prove `Send` for a task that holds a publisher of a `dyn` store.
struct Publishes(Arc<dyn Outbox>);

impl<S: Outbox> Publisher<S> {
    /// A publisher for this store.
    pub fn new(store: S) -> Self {
        let store = Arc::new(store);
        let fan_outs = Arc::new(FanOuts::new(store.clone()));
        Self {
            batcher: Batcher::new(Publishes(store.clone())),
            fan_outs,
            store,
            max_payload: 5 << 20,
        }
    }

    /// Refuses payloads over this many bytes. The default is 5 MiB.
    #[must_use]
    pub fn max_payload(self, bytes: usize) -> Self {
        Self { max_payload: bytes, ..self }
    }

    /// The limit on a payload, in bytes.
    pub fn get_max_payload(&self) -> usize {
        self.max_payload
    }

    /// Publishes an event in a commit of our own, and returns its id once that is durable.
    ///
    /// After an error that [may have happened](StoreError::may_have_happened), publishing again
    /// is safe only if the event has [your own id](NewEvent::id).
    pub async fn publish(&self, event: NewEvent) -> Result<EventId, SendError> {
        self.publish_and_tell(event).await.map(|(id, _)| id)
    }

    /// [`Publisher::publish`], which also tells whether the event is new or repeats its id.
    pub async fn publish_and_tell(
        &self,
        event: NewEvent,
    ) -> Result<(EventId, Accepted), SendError> {
        let publication = self.check(event)?;
        let id = publication.event.id.clone();
        Ok((id, self.commit(vec![publication]).await?.pop().unwrap_or(Accepted::Stored)))
    }

    /// Publishes up to 1,000 events, all or none, and returns their ids in order.
    pub async fn publish_all(
        &self,
        events: impl IntoIterator<Item = NewEvent>,
    ) -> Result<Vec<EventId>, SendError> {
        let (ids, publications) = self.check_all(events)?;
        self.commit(publications).await.map(|_| ids)
    }

    async fn commit(&self, publications: Vec<Publication>) -> Result<Vec<Accepted>, SendError> {
        self.store.check_caller()?;
        let rows = self.fan_outs.of(&publications).await?;
        let tenant = publications.first().map(|first| first.event.tenant.clone());
        Ok(match self.batcher.submit_for(tenant, rows, publications.clone()).await {
            Err(error) if is_locked(&error) => publish_alone(&*self.store, &publications).await,
            answers => answers,
        }?)
    }

    fn check(&self, event: NewEvent) -> Result<Publication, SendError> {
        let publication = publication(event)?;
        // It would get one attempt only, and reach disabled endpoints.
        if publication.event.event_type.is_test() {
            let cause =
                "the type webhook.test is reserved; send a test event to an endpoint instead";
            return Err(ConfigError::new(cause).into());
        }
        if publication.event.payload.len() > self.max_payload {
            return Err(SendError::TooLarge { limit: self.max_payload });
        }
        Ok(publication)
    }

    fn check_all(
        &self,
        events: impl IntoIterator<Item = NewEvent>,
    ) -> Result<(Vec<EventId>, Vec<Publication>), SendError> {
        let check = |(index, event)| {
            if index == MAX_EVENTS_PER_CALL {
                let cause = format!("at most {MAX_EVENTS_PER_CALL} events are published at once");
                return Err(ConfigError::new(cause).into());
            }
            self.check(event).map(|publication| (publication.event.id.clone(), publication))
        };
        events.into_iter().enumerate().map(check).collect()
    }
}

impl<S: TransactionalOutbox> Publisher<S> {
    /// Publishes an event in your transaction, or in a transactional handler's. It is sent if
    /// and only if that commits.
    pub async fn publish_in(
        &self,
        transaction: &mut S::Connection,
        event: NewEvent,
    ) -> Result<EventId, SendError> {
        let publication = self.check(event)?;
        self.store.publish_in(transaction, std::slice::from_ref(&publication)).await?;
        Ok(publication.event.id)
    }

    /// [`Publisher::publish_in`] for up to 1,000 events.
    pub async fn publish_all_in(
        &self,
        transaction: &mut S::Connection,
        events: impl IntoIterator<Item = NewEvent>,
    ) -> Result<Vec<EventId>, SendError> {
        let (ids, publications) = self.check_all(events)?;
        self.store.publish_in(transaction, &publications).await?;
        Ok(ids)
    }
}

pub(super) fn publication(event: NewEvent) -> Result<Publication, ConfigError> {
    let mut event = event.check(|| EventId::from_stored(&new_id("msg")))?;
    event.details.trace = event.details.trace.or_else(crate::trace::current);
    Ok(Publication::new(event, Token::random()))
}

/// Publishes outside any batch, where waiting for a lock holds up nobody else.
pub(super) async fn publish_alone(
    store: &(impl Outbox + ?Sized),
    publications: &[Publication],
) -> Result<Vec<Accepted>, StoreError> {
    let (began, mut failures) = (Instant::now(), 0);
    loop {
        match publish_and_wake(store, publications).await {
            Err(error) if is_locked(&error) && began.elapsed() < LOCK_PATIENCE => failures += 1,
            answers => return answers,
        }
        sleep(pause_after(failures)).await;
    }
}

fn is_locked(error: &StoreError) -> bool {
    error.kind() == StoreErrorKind::Locked && !error.may_have_happened()
}

async fn publish_and_wake(
    store: &(impl Outbox + ?Sized),
    publications: &[Publication],
) -> Result<Vec<Accepted>, StoreError> {
    let answers = repeat_if_in_doubt(|| store.publish(publications)).await?;
    store.outbox_signal().raise();
    Ok(answers)
}

impl BatchWrite for Publishes {
    type Item = Publication;
    type Answer = Accepted;

    async fn write(&self, publications: &[Publication]) -> Result<Vec<Accepted>, StoreError> {
        publish_and_wake(&*self.0, publications).await
    }

    fn may_be_one_items_fault(error: &StoreError, spent: Duration) -> bool {
        error.kind() == StoreErrorKind::Refused || is_locked(error) && spent < SEARCH_FOR_LOCKED_ID
    }

    fn bytes(publication: &Publication) -> usize {
        publication.event.payload.len()
    }
}

impl<S> Publisher<S> {
    /// Waits until no commit is queued or in flight. Call it last when shutting down.
    pub async fn flush(&self) {
        self.batcher.flush().await;
    }
}

impl<S> Clone for Publisher<S> {
    fn clone(&self) -> Self {
        Self {
            store: Arc::clone(&self.store),
            batcher: self.batcher.clone(),
            fan_outs: Arc::clone(&self.fan_outs),
            ..*self
        }
    }
}

impl<S> fmt::Debug for Publisher<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Publisher").field("max_payload", &self.max_payload).finish_non_exhaustive()
    }
}
