use std::sync::Arc;

use tokio::sync::Semaphore;
use webhook_core::DeliveryState::Skipped;
use webhook_core::Next;
use webhook_core::store::{Accepted, Committed, Transactional};

use super::{EFFECT, TransactionalOutbox};
use crate::Gate;
use crate::conformance::inbox::calls::event;
use crate::conformance::outbox::calls::{MAIN, attempted, event_ids, failed, publication};
use crate::conformance::rig::{RACERS, count};
use crate::conformance::{Rig, TransactionalFixture};

/// Makes other calls while a transaction that has published "slow" is open.
///
/// A store with room for one transaction may have one writer in all, so there they come first.
async fn before_the_commit(
    rig: &Rig<impl TransactionalFixture<Store: TransactionalOutbox>>,
    calls: impl Future<Output = ()>,
) {
    let (lease, gate) = (rig.start(event("in")).await.lease, Gate::new());
    let handle = rig.publish_in(lease, vec![vec![publication("slow")]], gate.pass());
    if rig.store().max_transactions() == 1 {
        calls.await;
        gate.open();
        handle.await;
        return;
    }
    tokio::join!(handle, async {
        gate.reached(1).await;
        calls.await;
        gate.open();
    });
}

/// An open transaction holds up neither publishers nor dispatchers, and its event is sent
/// although later ones were sent before it committed.
pub async fn a_late_commit_is_still_sent(
    rig: Rig<impl TransactionalFixture<Store: TransactionalOutbox>>,
) {
    rig.create(MAIN).await;
    before_the_commit(&rig, async {
        rig.send(publication("quick"), failed()).await;
        rig.assert_nothing_is_due().await;
    })
    .await;
    assert_eq!(event_ids(&rig.take_all().await), ["slow"]);
}

/// An endpoint can be disabled while a transaction publishes to it. The delivery is then kept as
/// skipped, and can be replayed.
pub async fn disabling_before_the_commit_skips(
    rig: Rig<impl TransactionalFixture<Store: TransactionalOutbox>>,
) {
    rig.create(MAIN).await;
    before_the_commit(&rig, async {
        rig.send(publication("gone"), attempted(Next::Gone)).await;
    })
    .await;
    assert_eq!(rig.take_all().await, [], "a disabled endpoint gets nothing");
    assert_eq!(rig.progress("slow").await, (Skipped, 0));
    rig.enable(MAIN).await;
    assert_eq!(rig.replay_to(MAIN).await, 2);
}

/// Of many transactions that publish one event, one stores it, and all commit in the end.
pub async fn one_transaction_publishes_an_event(
    rig: Rig<impl TransactionalFixture<Store: TransactionalOutbox>>,
) {
    rig.create(MAIN).await;
    rig.add((0..RACERS).map(event)).await;
    let leased = rig.lease_all().await;
    let room = Arc::new(Semaphore::new(rig.store().max_transactions()));
    let racers = rig.race(|rig, index| {
        let (room, lease) = (room.clone(), leased[index].lease);
        async move {
            let _turn = room.acquire().await;
            // A store that takes no locks finds the conflict at the commit, and refuses that.
            for _ in 0..2 {
                let pause = async {
                    tokio::task::yield_now().await;
                    Ok(())
                };
                let answer = rig.try_publish_in(lease, vec![vec![publication("out")]], pause).await;
                if let Ok((Committed::Yes, answers)) = answer {
                    return answers[0];
                }
            }
            panic!("a transaction failed twice");
        }
    });
    assert_eq!(count(&racers.await, Accepted::Stored), 1, "one publisher wins");
    assert_eq!((rig.deliveries().await.len(), rig.effects(EFFECT).await), (1, RACERS));
}
