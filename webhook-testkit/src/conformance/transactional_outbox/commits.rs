use std::future::ready;

use futures_util::FutureExt;
use webhook_core::DeliveryState::Skipped;
use webhook_core::HandlerError;
use webhook_core::store::Accepted::{Duplicate, Stored};
use webhook_core::store::{Committed, EventState, Outbox};

use super::{EFFECT, TransactionalOutbox};
use crate::Gate;
use crate::conformance::inbox::calls::event;
use crate::conformance::outbox::calls::{
    MAIN, event_ids, only_to, publication, publication_for, typed,
};
use crate::conformance::rig::HOUR;
use crate::conformance::{Rig, TransactionalFixture};

/// One commit handles an event, writes a row and publishes. Nothing shows before it, and
/// dispatchers are woken after it.
pub async fn deliveries_commit_with_the_handler(
    rig: Rig<impl TransactionalFixture<Store: TransactionalOutbox>>,
) {
    rig.create(MAIN).await;
    let (leased, given, gate) = (rig.start(event("in")).await, publication("out"), Gate::new());
    let look = async {
        gate.reached(1).await;
        assert_eq!(rig.routes().await, [""; 0], "nothing shows before the commit");
        let listening = rig.store().outbox_signal().listen();
        gate.open();
        Some(listening)
    };
    let handle = rig.publish_in(leased.lease, vec![vec![given.clone()]], gate.pass());
    let (answers, listening) = tokio::join!(handle, look);
    assert_eq!((answers, rig.effects(EFFECT).await), (vec![Stored], 1));
    let woken = listening.and_then(FutureExt::now_or_never);
    assert!(woken.is_some(), "dispatchers are woken after the commit");
    assert_eq!(rig.entry(&leased).await.state, EventState::Done);
    assert_eq!(rig.take_next("out").await.event, given.event);
}

/// A transaction that fails, is dropped or has lost its lease leaves no delivery, and its
/// event's id is still free.
pub async fn a_rollback_publishes_nothing(
    rig: Rig<impl TransactionalFixture<Store: TransactionalOutbox>>,
) {
    rig.create(MAIN).await;
    let (late, batches) = (rig.start(event("in")).await.lease, || vec![vec![publication("out")]]);
    let fail = ready(Err(HandlerError::retry_after(HOUR, "not yet")));
    let answer = rig.try_publish_in(late, batches(), fail).await;
    assert!(matches!(answer, Ok((Committed::WorkFailed(_), _))), "{answer:?}");
    assert_eq!(rig.routes().await, [""; 0], "a rollback publishes nothing");

    let gate = Gate::new();
    tokio::select! {
        _ = rig.publish_in(late, batches(), gate.pass()) => panic!("the work was cut"),
        () = gate.reached(1) => {}
    }
    rig.advance(2 * HOUR).await;
    let holder = rig.next("in").await.lease;
    let answer = rig.try_publish_in(late, batches(), ready(Ok(()))).await;
    assert!(matches!(answer, Ok((Committed::LeaseLost, _))), "{answer:?}");
    assert_eq!(rig.routes().await, [""; 0], "a rollback publishes nothing");
    rig.assert_nothing_is_due().await;

    assert_eq!(rig.publish_in(holder, batches(), ready(())).await, [Stored]);
    assert_eq!(event_ids(&rig.take_all().await), ["out"]);
    assert_eq!(rig.effects(EFFECT).await, 1);
}

/// A transaction knows both committed events and its own, and a duplicate does not spoil it.
pub async fn a_duplicate_spoils_no_transaction(
    rig: Rig<impl TransactionalFixture<Store: TransactionalOutbox>>,
) {
    rig.create(MAIN).await;
    rig.publish_new([publication("old")]).await;
    let (lease, first) = (rig.start(event("in")).await.lease, publication("a"));
    let batches = vec![
        vec![publication("old"), first.clone(), publication("a")],
        vec![],
        vec![publication("a"), publication("b")],
        vec![first.clone()],
    ];
    let answers = rig.publish_in(lease, batches, ready(())).await;
    assert_eq!(answers, [Duplicate, Stored, Duplicate, Duplicate, Stored, Stored]);
    assert_eq!(rig.publish(&[first, publication("b")]).await, [Stored, Duplicate]);
    assert_eq!(rig.routes().await, ["a>main", "b>main", "old>main"]);
    assert_eq!(rig.effects(EFFECT).await, 1);
}

/// Tenants, subscriptions and health choose the endpoints, as they do outside a transaction.
pub async fn the_same_endpoints_are_chosen(
    rig: Rig<impl TransactionalFixture<Store: TransactionalOutbox>>,
) {
    rig.create_for("", MAIN, &["order.paid"]).await;
    rig.create_for("acme", "off", &[]).await;
    rig.disable("off").await;
    let batch = vec![
        publication("a"),
        typed("b", "other"),
        only_to(MAIN, typed("c", "other")),
        only_to("off", publication("d")),
        publication_for("acme", "e"),
    ];
    let lease = rig.start(event("in")).await.lease;
    assert_eq!(rig.publish_in(lease, vec![batch], ready(())).await, [Stored; 5]);
    assert_eq!(rig.routes().await, ["a>main", "c>main", "e>off"]);
    assert_eq!(rig.progress("e").await, (Skipped, 0));
}
