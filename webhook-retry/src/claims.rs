use std::convert::Infallible;
use std::time::Duration;

use tokio::time::sleep;
use webhook_core::store::{Claim, DedupStore, Fenced, StoreError, Token};
use webhook_core::time::LONGEST_WAIT;
use webhook_core::{
    Arrival, ConfigError, FormerKey, HandlerError, Key, OnceError, Proof, Remains, Source,
    SourceName,
};

use crate::backoff::{persist, repeat_if_in_doubt};
use crate::check_duration;
use crate::guarded::guarded;
use crate::housekeeper::agreed;

/// How long a release waits for the store. After that the claim is left to expire.
const PATIENCE: Duration = Duration::from_secs(2);
/// A former key is looked at by claiming it for a moment. All who look share one token, so that
/// they are never in each other's way.
const GLANCE: (Token, Duration) = (Token::new([0; 16]), Duration::from_millis(1));
const RETENTION: Duration = Duration::from_secs(100 * 24 * 60 * 60);

/// Runs an effect unless its key is done, with the defaults of [`ClaimPolicy`].
///
/// It answers `None` if the effect was done before. While someone else holds the key, it fails
/// and asks for a retry.
///
/// A crash between the effect and its record repeats the effect, so this is at least once. Pass
/// the key on as an idempotency key, and the other side can make it exactly once.
///
/// ```
/// # use webhook_core::{HandlerError, Key};
/// # async fn send_receipt(_: Key) -> std::io::Result<()> { Ok(()) }
/// # #[tokio::main] async fn main() -> Result<(), HandlerError> {
/// # let store = webhook_testkit::MemoryStore::new();
/// let key = Key::custom(["receipt", "order_42"]);
/// assert_eq!(webhook_retry::once(&store, key, send_receipt).await?, Some(()));
/// assert_eq!(webhook_retry::once(&store, key, send_receipt).await?, None);
/// # Ok(()) }
/// ```
pub async fn once<T, E: Into<HandlerError>, Fut: Future<Output = Result<T, E>>>(
    store: &(impl DedupStore + ?Sized),
    key: Key,
    effect: impl FnOnce(Key) -> Fut,
) -> Result<Option<T>, OnceError> {
    ClaimPolicy::default().once(store, key, effect).await
}

/// [`once`] for a closure that uses `?` on errors of any type, as a handler does. The compiler
/// cannot infer such a closure's error, so here it is fixed.
///
/// ```
/// # #[tokio::main] async fn main() -> Result<(), webhook_core::BoxError> {
/// # let (store, key) = (webhook_testkit::MemoryStore::new(), webhook_core::Key::custom(["a"]));
/// let amount = webhook_retry::try_once(&store, key, async |_key| Ok("12".parse::<u32>()?)).await?;
/// assert_eq!(amount, Some(12));
/// # Ok(()) }
/// ```
pub async fn try_once<T, Fut: Future<Output = Result<T, HandlerError>>>(
    store: &(impl DedupStore + ?Sized),
    key: Key,
    effect: impl FnOnce(Key) -> Fut,
) -> Result<Option<T>, OnceError> {
    once(store, key, effect).await
}

/// The terms on which work runs under a claim: claim the key, keep the claim alive, and complete
/// it only if the work succeeds.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct ClaimPolicy {
    lease: Duration,
    timeout: Duration,
    retention: Option<Duration>,
}

/// What came of [`ClaimPolicy::handle`].
#[derive(Debug)]
#[must_use]
pub enum ClaimOutcome<T> {
    /// The handler succeeded, and the key is done.
    Handled(T),
    /// The handler rejected the event for good, and the key is done.
    Rejected(HandlerError),
    /// The handler succeeded or rejected the event, but the store did not take the mark for as long
    /// as the lease lasted. The key may be free, so a copy can run again.
    Unmarked(Result<T, HandlerError>),
    /// The handler failed, panicked or timed out, and the key is free.
    Failed(HandlerError),
    /// The key was done before, so the handler did not run.
    Duplicate,
    /// Someone else holds the key, so the handler did not run. This is no success: they may fail.
    InFlight,
}

/// A lease of 30 s, a timeout of 5 minutes and a retention of 100 days, which outlasts every
/// listed provider's resends.
impl Default for ClaimPolicy {
    fn default() -> Self {
        Self { lease: Duration::from_secs(30), timeout: Duration::from_secs(300), retention: None }
    }
}

impl ClaimPolicy {
    /// How long a crashed process's claim blocks others. A live claim is renewed.
    pub fn lease(self, lease: Duration) -> Self {
        Self { lease, ..self }
    }

    /// How long the work may run before it is dropped and has failed.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// How long a done key stays done.
    pub fn retention(self, retention: Duration) -> Self {
        Self { retention: Some(retention), ..self }
    }

    /// Takes this source's retention, unless one was set. Keys that must outlast their events stay
    /// for good, unless the source was given a retention.
    #[doc(hidden)]
    pub fn for_source(self, source: &Source) -> Self {
        let default = if source.keeps_keys() { LONGEST_WAIT } else { source.get_retention() };
        Self { retention: self.retention.or(source.chosen_retention()).or(Some(default)), ..self }
    }

    /// Lengthens the retention to the one that the store remembers for this source, if any.
    #[doc(hidden)]
    pub async fn as_agreed(
        self,
        store: &(impl DedupStore + ?Sized),
        source: &SourceName,
    ) -> Result<Self, StoreError> {
        let agreed = agreed::set_for_source(store, source).await?;
        Ok(Self { retention: agreed.max(Some(self.done_for())), ..self })
    }

    /// Refuses a lease, timeout or retention that is under a millisecond or over 100 years.
    pub fn validate(&self) -> Result<(), ConfigError> {
        check_duration("lease", self.lease)?;
        check_duration("timeout", self.timeout)?;
        check_duration("retention", self.done_for())
    }

    fn done_for(&self) -> Duration {
        self.retention.unwrap_or(RETENTION)
    }

    /// [`once`] on these terms. Every failure frees the key, a rejection too.
    pub async fn once<T, E: Into<HandlerError>, Fut: Future<Output = Result<T, E>>>(
        &self,
        store: &(impl DedupStore + ?Sized),
        key: Key,
        effect: impl FnOnce(Key) -> Fut,
    ) -> Result<Option<T>, OnceError> {
        self.validate().map_err(|error| OnceError(error.into()))?;
        let effect = async { effect(key).await.map_err(Into::into) };
        let result = match self.run(store, key, effect, |_| false).await {
            Ok(ClaimOutcome::Handled(value)) => Ok(Some(value)),
            // An error would have the caller try again, and so repeat the effect for certain.
            Ok(ClaimOutcome::Unmarked(result)) => result.map(Some),
            Ok(ClaimOutcome::Duplicate) => Ok(None),
            Ok(ClaimOutcome::Rejected(error) | ClaimOutcome::Failed(error)) => Err(error),
            Ok(ClaimOutcome::InFlight) => {
                Err(HandlerError::retry_after(self.lease, "the effect is in flight elsewhere"))
            }
            Err(error) => Err(error.into()),
        };
        result.map_err(OnceError)
    }

    /// Runs an event's handler under a claim on its key. An error means that it did not run.
    ///
    /// Dropping the future drops the handler and leaves the claim to expire.
    pub async fn handle<T>(
        &self,
        store: &(impl DedupStore + ?Sized),
        key: Key,
        handler: impl Future<Output = Result<T, HandlerError>>,
    ) -> Result<ClaimOutcome<T>, StoreError> {
        self.run(store, key, handler, HandlerError::is_rejection).await
    }

    /// [`handle`](Self::handle) for a received event. It is also a duplicate if its proof is bound
    /// to another event, if its former key is done, or if durable mode has accepted it.
    pub async fn handle_arrival<T>(
        &self,
        store: &(impl DedupStore + ?Sized),
        arrival: &Arrival,
        handler: impl Future<Output = Result<T, HandlerError>>,
    ) -> Result<ClaimOutcome<T>, StoreError> {
        let key = arrival.envelope.key;
        if let Some(proof) = arrival.proof {
            let lifetime = proof.lifetime.min(self.done_for());
            let bind = || store.claim(proof.key, Proof::token_of(key), lifetime);
            if repeat_if_in_doubt(bind).await? != Claim::Claimed {
                return Ok(ClaimOutcome::Duplicate);
            }
        }
        let former = arrival.former_key.as_ref().filter(|it| it.is_same_event(Remains::default()));
        let former = former.map(FormerKey::key);
        if store.inbox_has(&Vec::from_iter(former.into_iter().chain([key]))).await? {
            return Ok(ClaimOutcome::Duplicate);
        }
        if let Some(former) = former {
            match repeat_if_in_doubt(|| store.claim(former, GLANCE.0, GLANCE.1)).await? {
                Claim::Claimed => {}
                Claim::InFlight => return Ok(ClaimOutcome::InFlight),
                Claim::Done => return Ok(ClaimOutcome::Duplicate),
            }
        }
        self.handle(store, key, handler).await
    }

    async fn run<T>(
        &self,
        store: &(impl DedupStore + ?Sized),
        key: Key,
        work: impl Future<Output = Result<T, HandlerError>>,
        completes: fn(&HandlerError) -> bool,
    ) -> Result<ClaimOutcome<T>, StoreError> {
        let holder = Holder { terms: self, store, key, token: Token::random() };
        match holder.claim().await? {
            Claim::Claimed => {}
            Claim::InFlight => return Ok(ClaimOutcome::InFlight),
            Claim::Done => return Ok(ClaimOutcome::Duplicate),
        }
        let result = tokio::select! {
            biased;
            result = guarded(self.timeout, work) => result,
            never = holder.keep_alive() => match never {},
        };
        match result {
            Err(error) if !completes(&error) => {
                holder.release().await;
                Ok(ClaimOutcome::Failed(error))
            }
            result => Ok(match (holder.complete().await, result) {
                (true, Ok(value)) => ClaimOutcome::Handled(value),
                (true, Err(error)) => ClaimOutcome::Rejected(error),
                (false, result) => ClaimOutcome::Unmarked(result),
            }),
        }
    }
}

struct Holder<'a, S: ?Sized> {
    terms: &'a ClaimPolicy,
    store: &'a S,
    key: Key,
    token: Token,
}

impl<S: DedupStore + ?Sized> Holder<'_, S> {
    async fn claim(&self) -> Result<Claim, StoreError> {
        // A claim that nobody knows of would block the sender's next try.
        repeat_if_in_doubt(|| self.store.claim(self.key, self.token, self.terms.lease)).await
    }

    async fn keep_alive(&self) -> Infallible {
        loop {
            sleep(self.terms.lease / 3).await;
            match self.store.extend(self.key, self.token, self.terms.lease).await {
                Ok(Fenced::Applied) => {}
                Ok(Fenced::Lost) if matches!(self.claim().await, Ok(Claim::Claimed)) => {}
                Ok(Fenced::Lost) => tracing::warn!(key = %self.key, "the claim was lost"),
                Err(error) => tracing::warn!(key = %self.key, %error, "cannot renew the claim"),
            }
        }
    }

    /// Tries for as long as a lease lasts, and answers whether the key is done.
    async fn complete(&self) -> bool {
        let complete = || self.store.complete(self.key, self.token, self.terms.done_for());
        let completed = persist(self.terms.lease.max(PATIENCE), || async {
            if complete().await? == Fenced::Applied {
                return Ok(true);
            }
            // A claim that ran out while nobody else wanted the key can be taken again.
            match self.claim().await? {
                Claim::Claimed => Ok(complete().await? == Fenced::Applied),
                other => {
                    tracing::warn!(key = %self.key, "another process ran this too");
                    Ok(other == Claim::Done)
                }
            }
        });
        completed.await.unwrap_or_else(|error| {
            tracing::error!(key = %self.key, %error, "cannot mark the key done; it may repeat");
            false
        })
    }

    async fn release(&self) {
        if let Err(error) = persist(PATIENCE, || self.store.release(self.key, self.token)).await {
            tracing::warn!(key = %self.key, %error, "cannot release the claim; it will expire");
        }
    }
}
