//! The cases for a [`TransactionalOutbox`].
//!
//! They publish in a handler's transaction, so they need the `transactional` role's fixture.

mod commits;
mod races;

use std::sync::{Arc, Mutex};

use webhook_core::HandlerError;
use webhook_core::store::{
    Accepted, Committed, Lease, Publication, StoreError, Transactional, TransactionalOutbox,
};

use super::{Rig, TransactionalFixture};
use crate::lock;

#[doc(hidden)]
#[macro_export]
macro_rules! __transactional_outbox_cases {
    ($then:ident $(, $argument:tt)*) => {
        $crate::$then! {
            $($argument),*;
            commits:
                deliveries_commit_with_the_handler,
                a_rollback_publishes_nothing,
                a_duplicate_spoils_no_transaction,
                the_same_endpoints_are_chosen;
            races:
                a_late_commit_is_still_sent,
                disabling_before_the_commit_skips,
                one_transaction_publishes_an_event;
        }
    };
}

#[doc(hidden)]
pub use __transactional_outbox_cases as cases;

cases!(__conformance_exports);

const EFFECT: &str = "published";

impl<F: TransactionalFixture<Store: TransactionalOutbox>> Rig<F> {
    /// Runs a handler that writes [`EFFECT`], publishes each batch, and then ends as `rest` does.
    async fn try_publish_in(
        &self,
        lease: Lease,
        batches: Vec<Vec<Publication>>,
        rest: impl Future<Output = Result<(), HandlerError>> + Send + 'static,
    ) -> Result<(Committed, Vec<Accepted>), StoreError> {
        let answers = Arc::new(Mutex::new(Vec::new()));
        let (rig, seen) = (self.clone(), answers.clone());
        let handling = self.store().handle_in_transaction(
            lease,
            Box::new(move |connection| {
                Box::pin(async move {
                    F::write_effect(connection, EFFECT).await?;
                    for batch in batches {
                        let answer = rig.store().publish_in(connection, &batch).await?;
                        lock(&seen).extend(answer);
                    }
                    rest.await
                })
            }),
        );
        Ok((handling.await?, lock(&answers).clone()))
    }

    /// Like [`Self::try_publish_in`], for a handler that must commit after its pause.
    async fn publish_in(
        &self,
        lease: Lease,
        batches: Vec<Vec<Publication>>,
        pause: impl Future<Output = ()> + Send + 'static,
    ) -> Vec<Accepted> {
        let rest = async {
            pause.await;
            Ok(())
        };
        match self.try_publish_in(lease, batches, rest).await {
            Ok((Committed::Yes, answers)) => answers,
            other => panic!("a good handler ended as {other:?}"),
        }
    }
}
