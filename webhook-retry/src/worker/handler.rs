//! Users' handlers, with their types erased.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use webhook_core::store::{
    BoxFuture, Committed, Lease, StoreError, TransactionWork, Transactional,
};
use webhook_core::{Event, HandlerError};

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

/// How a handler that did not fail left its event.
pub(super) enum Handled {
    Succeeded,
    /// The store has settled the lease, in the handler's transaction.
    Committed,
    LeaseLost,
    /// The transaction could not begin, which is not the event's fault.
    NotStarted(StoreError),
}

type Call = dyn Fn(Lease, Event) -> BoxFuture<'static, Result<Handled, HandlerError>> + Send + Sync;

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
        let call: Arc<Call> = Arc::new(move |_, event| {
            let handling = handler.clone()(event);
            Box::pin(async { handling.await.map(|()| Handled::Succeeded) })
        });
        Self { call, in_transaction: false }
    }

    pub(super) fn transactional<S, F>(store: Arc<S>, handler: F) -> Self
    where
        S: Transactional,
        F: for<'c> TransactionalHandler<'c, S::Connection> + Clone + Send + Sync + 'static,
    {
        let call: Arc<Call> = Arc::new(move |lease, event| {
            Box::pin(in_transaction(Arc::clone(&store), handler.clone(), lease, event))
        });
        Self { call, in_transaction: true }
    }

    pub(super) fn in_transaction(&self) -> bool {
        self.in_transaction
    }

    pub(super) async fn call(&self, lease: Lease, event: Event) -> Result<Handled, HandlerError> {
        (self.call)(lease, event).await
    }
}

async fn in_transaction<S, F>(
    store: Arc<S>,
    handler: F,
    lease: Lease,
    event: Event,
) -> Result<Handled, HandlerError>
where
    S: Transactional,
    F: for<'c> TransactionalHandler<'c, S::Connection> + Send + 'static,
{
    let has_started = Arc::new(AtomicBool::new(false));
    let start = Arc::clone(&has_started);
    let work: TransactionWork<S::Connection> = Box::new(move |connection| {
        start.store(true, Ordering::Relaxed);
        Box::pin(handler(event, connection))
    });
    match store.handle_in_transaction(lease, work).await {
        Ok(Committed::Yes) => Ok(Handled::Committed),
        Ok(Committed::WorkFailed(error)) => Err(error),
        Ok(Committed::LeaseLost) => Ok(Handled::LeaseLost),
        Err(error) if !has_started.load(Ordering::Relaxed) => Ok(Handled::NotStarted(error)),
        // If the commit did happen, the lease is settled, and recording this changes nothing.
        Err(error) => Err(error.into()),
    }
}
