//! Users' handlers, with their types erased.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use webhook_core::store::{
    BoxFuture, Committed, Lease, StoreError, TransactionWork, Transactional,
};
use webhook_core::{Arrival, Event, FollowUps, HandlerError, Text};

use crate::follow_up::in_current_trace;
use crate::lease_loop::Success;

/// Says that a transactional handler's future is `Send`, which `AsyncFnOnce` cannot yet say.
/// Every async closure and function with such a future has it already.
#[diagnostic::on_unimplemented(
    message = "this cannot be a transactional handler",
    note = "write `async move |event, tx| {{ ...; Ok(()) }}`, and hold nothing that is not `Send` across an `.await`"
)]
pub trait TransactionalHandler<'c, C: 'c>: FnOnce(Event, &'c mut C) -> Self::Future {
    /// The handler's future.
    type Future: Future<Output = Result<(), HandlerError>> + Send + 'c;
}

impl<'c, C: 'c, F, Fut> TransactionalHandler<'c, C> for F
where
    F: FnOnce(Event, &'c mut C) -> Fut,
    Fut: Future<Output = Result<(), HandlerError>> + Send + 'c,
{
    type Future = Fut;
}

/// [`TransactionalHandler`] for one that also takes the parsed payload.
#[diagnostic::on_unimplemented(
    message = "this cannot be a transactional handler with a payload",
    note = "write `async move |event, payload: YourType, tx| {{ ...; Ok(()) }}`, and hold nothing that is not `Send` across an `.await`"
)]
pub trait TypedTransactionalHandler<'c, T, C: 'c>:
    FnOnce(Event, T, &'c mut C) -> Self::Future
{
    /// The handler's future.
    type Future: Future<Output = Result<(), HandlerError>> + Send + 'c;
}

impl<'c, T, C: 'c, F, Fut> TypedTransactionalHandler<'c, T, C> for F
where
    F: FnOnce(Event, T, &'c mut C) -> Fut,
    Fut: Future<Output = Result<(), HandlerError>> + Send + 'c,
{
    type Future = Fut;
}

/// How a handler that did not fail left its event.
pub(super) enum Handled {
    /// It has left these follow-ups.
    Succeeded(Vec<Arrival>),
    /// The store has settled the lease, in the handler's transaction.
    Committed {
        has_follow_ups: bool,
    },
    LeaseLost,
    /// The transaction could not begin, which is not the event's fault.
    NotStarted(StoreError),
}

type Call = dyn Fn(Lease, Event, FollowUps, Success) -> BoxFuture<'static, Result<Handled, HandlerError>>
    + Send
    + Sync;

#[derive(Clone)]
pub(super) struct Handler {
    call: Arc<Call>,
    in_transaction: bool,
}

impl Handler {
    pub(super) fn plain<F, Fut>(handler: F) -> Self
    where
        F: FnOnce(Event) -> Fut + Clone + Send + Sync + 'static,
        Fut: Future<Output = Result<(), HandlerError>> + Send + 'static,
    {
        let call: Arc<Call> = Arc::new(move |_, event, left, success| {
            let handling = handler.clone()(event);
            Box::pin(async move {
                handling.await?;
                success.announce();
                Ok(Handled::Succeeded(in_current_trace(left.close())))
            })
        });
        Self { call, in_transaction: false }
    }

    /// `prepare` runs before the transaction begins, so that it holds no connection.
    pub(super) fn transactional<S: Transactional>(
        store: Arc<S>,
        prepare: impl Fn(Event) -> Result<TransactionWork<S::Connection>, HandlerError>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        let call: Arc<Call> = Arc::new(move |lease, event, left, success| {
            let (store, work) = (Arc::clone(&store), prepare(event));
            Box::pin(async move { in_transaction(store, lease, work?, left, success).await })
        });
        Self { call, in_transaction: true }
    }

    pub(super) fn in_transaction(&self) -> bool {
        self.in_transaction
    }

    pub(super) async fn call(
        &self,
        lease: Lease,
        event: Event,
        success: Success,
    ) -> Result<Handled, HandlerError> {
        let left = FollowUps::open();
        (self.call)(lease, event.with_follow_ups(left.clone()), left, success).await
    }
}

#[derive(Default)]
struct Progress {
    has_started: AtomicBool,
    has_follow_ups: AtomicBool,
}

async fn in_transaction<S: Transactional>(
    store: Arc<S>,
    lease: Lease,
    handler: TransactionWork<S::Connection>,
    left: FollowUps,
    success: Success,
) -> Result<Handled, HandlerError> {
    let progress = Arc::new(Progress::default());
    let (told, inbox) = (Arc::clone(&progress), Arc::clone(&store));
    let work: TransactionWork<S::Connection> = Box::new(move |connection| {
        told.has_started.store(true, Ordering::Relaxed);
        Box::pin(async move {
            handler(connection).await?;
            let follow_ups = in_current_trace(left.close());
            if !follow_ups.is_empty() {
                told.has_follow_ups.store(true, Ordering::Relaxed);
                inbox.accept_in(connection, &follow_ups).await?;
            }
            success.announce();
            Ok(())
        })
    });
    let ended = store.handle_in_transaction(lease, work).await;
    let has_follow_ups = progress.has_follow_ups.load(Ordering::Relaxed);
    match ended {
        Ok(Committed::Yes) => Ok(Handled::Committed { has_follow_ups }),
        Ok(Committed::WorkFailed(error)) => Err(error),
        Ok(Committed::LeaseLost) => Ok(Handled::LeaseLost),
        Err(error) if !progress.has_started.load(Ordering::Relaxed) => {
            Ok(Handled::NotStarted(error))
        }
        // If the commit did happen, the lease is settled, and recording this changes nothing.
        Err(error) => Err(error.into()),
    }
}

/// No retry will make a payload fit, so one that does not is rejected.
pub(super) fn parse<T: DeserializeOwned>(event: &Event) -> Result<T, HandlerError> {
    event.json().map_err(|error| {
        let rejection = HandlerError::reject(error);
        // A path can hold the keys of a map, which are the sender's data, so it is not logged.
        match faulty_field::<T>(event) {
            Some(path) => rejection.with_detail(format!("at `{}`", Text::from(path))),
            None => rejection,
        }
    })
}

fn faulty_field<T: DeserializeOwned>(event: &Event) -> Option<String> {
    let document: Box<RawValue> = event.json().ok()?;
    let mut reader = serde_json::Deserializer::from_str(document.get());
    let error = serde_path_to_error::deserialize::<_, T>(&mut reader).err()?;
    error.path().iter().next().map(|_| error.path().to_string())
}
