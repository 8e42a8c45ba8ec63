use webhook_core::store::{Committed, Lease};

use crate::conformance::inbox::histories::{Handlers, check_histories};
use crate::conformance::play::{Checked, holds};
use crate::conformance::{Rig, TransactionalFixture};

struct InTransaction;

impl<F: TransactionalFixture> Handlers<F> for InTransaction {
    async fn succeed(rig: &Rig<F>, lease: Lease, effect: &str) -> Checked<bool> {
        match rig.try_handle(lease, effect, async { Ok(()) }).await? {
            Committed::Yes => Ok(true),
            Committed::LeaseLost => Ok(false),
            Committed::WorkFailed(error) => Err(error.into_cause()),
        }
    }

    async fn fail(rig: &Rig<F>, lease: Lease, effect: &str) -> Checked {
        let answer = rig.try_handle(lease, effect, async { Err("it failed".into()) }).await?;
        holds("failed work does not commit", !matches!(answer, Committed::Yes))
    }

    async fn effects(rig: &Rig<F>, effect: &str) -> Option<usize> {
        Some(rig.effects(effect).await)
    }
}

/// The inbox's random histories, with handlers that write in their transactions.
///
/// An effect appears exactly once if its event is done, and otherwise never.
pub async fn histories_match_the_model(rig: Rig<impl TransactionalFixture>) {
    check_histories::<_, InTransaction>(&rig).await;
}
