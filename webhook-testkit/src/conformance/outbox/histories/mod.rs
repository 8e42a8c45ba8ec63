mod actions;
mod audit;
mod game;
mod view;

use webhook_core::store::Outbox;

use self::game::Game;
use crate::conformance::play::check;
use crate::conformance::{Fixture, Rig};

const HISTORIES: usize = 20;

/// In random histories of publishing, failures, expiries, disabling, replays and lost replies,
/// the store answers as the model does.
///
/// A stale token is refused, every finished attempt is kept once, a disabled endpoint gets only
/// test events, each automatic disabling has one notice, and every delivery ends. A failure
/// prints the shortest history that was found to show it.
pub async fn histories_match_the_model(rig: Rig<impl Fixture<Store: Outbox>>) {
    for is_ordered in [false, true] {
        let play = async |history: &[_]| Game::new(&rig, is_ordered).await.play(history).await;
        check(HISTORIES, actions::actions(), play).await;
    }
}
