mod actions;
mod audit;
mod game;

use webhook_core::store::{Fenced, Inbox, Lease, Outcome, Settlement};

use self::game::Game;
use crate::conformance::play::{Checked, check};
use crate::conformance::{Fixture, MemoryFixture, Rig};

const HISTORIES: usize = 20;

/// How a history's handlers run on a store.
pub(crate) trait Handlers<F> {
    /// Runs one that succeeds, and says whether the store took that.
    async fn succeed(rig: &Rig<F>, lease: Lease, effect: &str) -> Checked<bool>;

    /// Runs one that fails. The caller settles the lease.
    async fn fail(rig: &Rig<F>, lease: Lease, effect: &str) -> Checked;

    /// How often an effect appears, if the handlers write any.
    async fn effects(rig: &Rig<F>, effect: &str) -> Option<usize>;
}

struct WithoutEffects;

impl<F: Fixture<Store: Inbox>> Handlers<F> for WithoutEffects {
    async fn succeed(rig: &Rig<F>, lease: Lease, _: &str) -> Checked<bool> {
        let done = [Settlement::new(lease, Outcome::Done)];
        Ok(rig.store().settle_events(&done).await? == [Fenced::Applied])
    }

    async fn fail(_: &Rig<F>, _: Lease, _: &str) -> Checked {
        Ok(())
    }

    async fn effects(_: &Rig<F>, _: &str) -> Option<usize> {
        None
    }
}

pub(crate) async fn check_histories<F, H>(rig: &Rig<F>)
where
    F: Fixture<Store: Inbox>,
    H: Handlers<F> + Handlers<MemoryFixture>,
{
    let play = async |history: &[_]| Game::<F, H>::new(rig).play(history).await;
    check(HISTORIES, actions::actions(), play).await;
}

/// In random histories of deliveries, duplicates, reorderings, failures, expiries and lost
/// replies, the store answers as the model does.
///
/// Events and objects have one holder at a time, a stale token changes nothing, every event ends,
/// and every object ends at its highest version. A failure prints the shortest history that was
/// found to show it.
pub async fn histories_match_the_model(rig: Rig<impl Fixture<Store: Inbox>>) {
    check_histories::<_, WithoutEffects>(&rig).await;
}
