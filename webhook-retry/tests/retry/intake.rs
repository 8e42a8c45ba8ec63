//! Group commit.

use futures_util::future::join_all;
use webhook_core::store::{Accepted, StoreErrorKind};
use webhook_retry::Intake;
use webhook_testkit::{Fault, Gate, Operation, TestEvent};

use crate::support::*;

/// An intake whose first commit waits at the gate.
async fn busy_intake(store: &Store, gate: &Gate) -> Intake {
    store.inject_next(Operation::Accept, 1, Fault::Stall(gate.clone()));
    let intake = Intake::new(store.clone());
    let first = intake.clone();
    tokio::spawn(async move { first.accept(vec![arrival("first")]).await });
    gate.reached(1).await;
    intake
}

#[tokio::test]
async fn accepts_that_gather_during_a_commit_share_the_next() {
    let (store, gate) = (store(), Gate::new());
    let intake = busy_intake(&store, &gate).await;
    let accepts = join_all(["a", "first", "b", "a"].map(|id| intake.accept(vec![arrival(id)])));
    let (answers, ()) = tokio::join!(accepts, async { gate.open() });

    let answers: Vec<_> = answers.into_iter().flat_map(Result::unwrap).collect();
    let (stored, duplicate) = (Accepted::Stored, Accepted::Duplicate);
    assert_eq!(answers, [stored, duplicate, stored, duplicate]);
    assert_eq!(store.batch_sizes(Operation::Accept), [1, 4]);
}

#[tokio::test]
async fn a_refused_batch_is_split_until_the_bad_submission_fails_alone() {
    let (store, gate) = (store(), Gate::new());
    let intake = busy_intake(&store, &gate).await;
    // Halving four submissions meets the first one in three calls running.
    store.inject_next(Operation::Accept, 3, Fault::Fail(StoreErrorKind::Refused));
    let accepts = join_all(["bad", "b", "c", "d"].map(|id| intake.accept(vec![arrival(id)])));
    let (answers, ()) = tokio::join!(accepts, async { gate.open() });
    assert_eq!(answers.iter().map(Result::is_ok).collect::<Vec<_>>(), [false, true, true, true]);
}

#[tokio::test]
async fn a_dropped_accept_is_still_committed_and_flush_waits_for_it() {
    let (store, gate) = (store(), Gate::new());
    let intake = busy_intake(&store, &gate).await;
    assert!(futures_util::poll!(Box::pin(intake.accept(vec![arrival("dropped")]))).is_pending());
    tokio::join!(intake.flush(), async { gate.open() });
    assert_eq!(entries(&store).await.len(), 2);
}

#[tokio::test]
async fn a_full_queue_refuses_at_once_and_recovers() {
    let (store, gate) = (store(), Gate::new());
    let intake = busy_intake(&store, &gate).await;
    let large = TestEvent::new(SOURCE, "large").payload(vec![0; 1 << 20]).arrival();
    assert!(futures_util::poll!(Box::pin(intake.accept(vec![large; 128]))).is_pending());

    let small = || vec![TestEvent::new(SOURCE, "small").payload("{}").arrival()];
    let error = intake.accept(small()).await.unwrap_err();
    assert_eq!((error.kind(), error.may_have_happened()), (StoreErrorKind::Unavailable, false));
    gate.open();
    intake.flush().await;
    assert_eq!(intake.accept(small()).await.unwrap(), [Accepted::Stored]);
}

#[test]
fn an_intake_outlives_the_runtime_that_it_last_ran_on() {
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let store = store();
    let intake = runtime().block_on(busy_intake(&store, &Gate::new()));
    let answers = runtime().block_on(intake.accept(vec![arrival("later")]));
    assert_eq!(answers.unwrap(), [Accepted::Stored]);
}

#[tokio::test]
async fn a_look_at_a_former_key_is_rare_and_holds_up_no_other_accept() {
    let (store, gate) = (store(), Gate::new());
    let formerly = |id, former| {
        let mut event = arrival(id);
        event.former_key = Some(arrival(former).envelope.key.into());
        vec![event]
    };
    seed(&store, ["old"]).await;
    store.inject(Operation::ListEvents, Fault::Stall(gate.clone()));
    let intake = Intake::new(store.clone());
    let others = async {
        gate.reached(1).await;
        for expected in [Accepted::Stored, Accepted::Duplicate] {
            assert_eq!(intake.accept(formerly("new", "free")).await.unwrap(), [expected]);
        }
        gate.open();
    };
    let (copy, ()) = tokio::join!(intake.accept(formerly("copy", "old")), others);
    assert_eq!(copy.unwrap(), [Accepted::Duplicate]);
}
