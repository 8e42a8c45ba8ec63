use std::sync::Arc;

use futures_util::future::join_all;
use tokio::sync::Semaphore;
use webhook_core::store::{Fenced, Transactional};

use crate::Gate;
use crate::conformance::inbox::calls::{event, request, versioned};
use crate::conformance::rig::{HOUR, count};
use crate::conformance::{Rig, TransactionalFixture};

/// Makes other calls while handlers wait at the gate, and then opens it.
///
/// A store with room for one transaction may have one writer in all, so its calls may wait.
async fn meanwhile<T>(
    rig: &Rig<impl TransactionalFixture>,
    gate: &Gate,
    calls: impl Future<Output = T>,
) -> T {
    if rig.store().max_transactions() == 1 {
        return tokio::join!(calls, async { gate.open() }).0;
    }
    let answer = calls.await;
    gate.open();
    answer
}

/// As many transactions as the store declares can be open, and accepts and renewals go on.
pub async fn busy_handlers_starve_no_other_call(rig: Rig<impl TransactionalFixture>) {
    let (room, gate) = (rig.store().max_transactions(), Gate::new());
    assert!(room >= 1, "max_transactions is at least one");
    rig.add((0..=room).map(|number| versioned(number, &number.to_string(), 1))).await;
    let leases: Vec<_> = rig.lease_all().await.iter().map(|one| one.lease).collect();
    let (idle, busy) = (leases[0], &leases[1..]);

    let handlers = join_all(busy.iter().map(|&lease| {
        let (rig, gate) = (&rig, &gate);
        async move { assert!(rig.commits_after(lease, "busy", gate.pass()).await) }
    }));
    let others = async {
        gate.reached(room).await;
        let calls = async {
            rig.add([event("new")]).await;
            rig.renew(&[idle, busy[0]], HOUR).await
        };
        assert_eq!(meanwhile(&rig, &gate, calls).await[0], Fenced::Applied);
    };
    tokio::join!(handlers, others);
    assert_eq!(rig.effects("busy").await, room);
}

/// A worker that stalls in its transaction, and loses its lease meanwhile, is rolled back.
pub async fn a_lease_lost_during_the_work_commits_nothing(rig: Rig<impl TransactionalFixture>) {
    let (late, gate) = (rig.start(event("a")).await.lease, Gate::new());
    rig.advance(2 * HOUR).await;
    let take_over = async {
        gate.reached(1).await;
        meanwhile(&rig, &gate, rig.lease(&request(1))).await
    };
    let (committed, taken) = tokio::join!(rig.commits_after(late, "a", gate.pass()), take_over);
    assert_eq!(usize::from(committed) + taken.len(), 1, "one of the two has the event");
    for successor in taken {
        assert!(rig.commits(successor.lease, "a").await);
    }
    assert_eq!(rig.effects("a").await, 1);
}

/// Of many transactions under one lease, one commits.
pub async fn one_racer_commits(rig: Rig<impl TransactionalFixture>) {
    let lease = rig.start(event("a")).await.lease;
    let room = Arc::new(Semaphore::new(rig.store().max_transactions()));
    let racers = rig.race(|rig, _| {
        let room = room.clone();
        async move {
            let _turn = room.acquire().await;
            rig.commits_after(lease, "a", tokio::task::yield_now()).await
        }
    });
    assert_eq!((count(&racers.await, true), rig.effects("a").await), (1, 1));
}
