//! The cases for a [`Transactional`].

mod commits;
mod histories;
mod races;

use webhook_core::HandlerError;
use webhook_core::store::{Committed, Lease, StoreError, Transactional};

use super::{Rig, TransactionalFixture};

#[doc(hidden)]
#[macro_export]
macro_rules! __transactional_cases {
    ($then:ident $(, $argument:tt)*) => {
        $crate::$then! {
            $($argument),*;
            commits:
                writes_commit_with_the_done_mark,
                nothing_shows_before_the_commit,
                failed_work_is_rolled_back,
                panicking_work_is_rolled_back,
                dropped_work_is_rolled_back,
                a_call_dropped_anywhere_commits_at_most_once,
                a_lost_lease_commits_nothing,
                an_expired_lease_commits_until_taken,
                a_settled_lease_commits_nothing,
                a_commit_is_final,
                follow_ups_commit_with_their_transaction;
            histories:
                histories_match_the_model;
            races:
                busy_handlers_starve_no_other_call,
                a_lease_lost_during_the_work_commits_nothing,
                one_racer_commits;
        }
    };
}

#[doc(hidden)]
pub use __transactional_cases as cases;

cases!(__conformance_exports);

impl<F: TransactionalFixture> Rig<F> {
    /// Runs a handler that writes an effect and then ends as `rest` does.
    pub(super) async fn try_handle(
        &self,
        lease: Lease,
        effect: &str,
        rest: impl Future<Output = Result<(), HandlerError>> + Send + 'static,
    ) -> Result<Committed, StoreError> {
        let effect = effect.to_owned();
        let handling = self.store().handle_in_transaction(
            lease,
            Box::new(move |connection| {
                Box::pin(async move {
                    F::write_effect(connection, &effect).await?;
                    rest.await
                })
            }),
        );
        handling.await
    }

    /// Like [`Self::try_handle`], for a handler that succeeds. Says whether it committed.
    async fn commits_after(
        &self,
        lease: Lease,
        effect: &str,
        pause: impl Future<Output = ()> + Send + 'static,
    ) -> bool {
        let rest = async {
            pause.await;
            Ok(())
        };
        match self.try_handle(lease, effect, rest).await.expect("handle_in_transaction") {
            Committed::Yes => true,
            Committed::LeaseLost => false,
            Committed::WorkFailed(error) => panic!("a good handler failed: {error}"),
        }
    }

    async fn commits(&self, lease: Lease, effect: &str) -> bool {
        self.commits_after(lease, effect, async {}).await
    }

    pub(super) async fn effects(&self, name: &str) -> usize {
        self.fixture().count_effects(name).await
    }
}
