use std::pin::Pin;

use async_trait::async_trait;

use super::{Inbox, Lease, StoreError};
use crate::{Arrival, HandlerError};

/// A boxed future that can cross threads.
pub type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// A handler's work on a connection that is inside a transaction.
pub type TransactionWork<C> =
    Box<dyn for<'c> FnOnce(&'c mut C) -> BoxFuture<'c, Result<(), HandlerError>> + Send>;

/// An inbox in the application's own database, which can commit a handler's writes together
/// with the event's "done" mark.
#[async_trait]
pub trait Transactional: Inbox {
    /// The driver's connection.
    type Connection: Send + 'static;

    /// How many handlers' transactions can be open at once, at least one. They never use the
    /// connections that accepts and renewals need.
    fn max_transactions(&self) -> usize;

    /// Begins a transaction and runs `work` in it. If that succeeds, settles the lease as
    /// [`Outcome::Done`](super::Outcome::Done) in the last statement, and commits.
    ///
    /// In every other case, a panic or a dropped call included, it rolls back and leaves the
    /// lease as it was. A lease that was settled before counts as lost here, so that the writes
    /// cannot happen twice.
    async fn handle_in_transaction(
        &self,
        lease: Lease,
        work: TransactionWork<Self::Connection>,
    ) -> Result<Committed, StoreError>;

    /// [`Inbox::accept`] on the caller's connection, for follow-ups, which have no former keys or
    /// proofs. Inside a transaction, they exist if and only if that commits.
    async fn accept_in(
        &self,
        connection: &mut Self::Connection,
        follow_ups: &[Arrival],
    ) -> Result<(), StoreError>;
}

/// How [`Transactional::handle_in_transaction`] ended.
#[derive(Debug)]
#[must_use]
pub enum Committed {
    /// The writes and the "done" mark are durable.
    Yes,
    /// The work failed or passed the store's own time limit, and was rolled back.
    WorkFailed(HandlerError),
    /// The lease was lost, so the work was rolled back.
    LeaseLost,
}
