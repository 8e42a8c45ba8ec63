use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use webhook_core::HandlerError;
use webhook_core::store::{Committed, EventState, Lease, LeasedEvent, Transactional};

use crate::Gate;
use crate::conformance::inbox::calls::{
    event, every_outcome, leaving, request_for, retry, versioned,
};
use crate::conformance::rig::{HOUR, YEAR, abandon, token};
use crate::conformance::{Rig, TransactionalFixture};

/// Checks that an attempt at the effect "a" left no trace, and that its lease can still commit.
async fn assert_rolled_back(rig: &Rig<impl TransactionalFixture>, leased: &LeasedEvent) {
    let entry = rig.entry(leased).await;
    let state = (entry.state, entry.attempts, entry.failures.len());
    assert_eq!(state, (EventState::Pending, 1, 0), "the lease is as it was");
    rig.assert_none_can_run().await;
    assert!(rig.commits(leased.lease, "second try").await, "the lease is as it was");
    assert_eq!((rig.effects("a").await, rig.effects("second try").await), (0, 1));
}

/// The writes and the "done" mark commit together, and that frees the object.
pub async fn writes_commit_with_the_done_mark(rig: Rig<impl TransactionalFixture>) {
    let leased = rig.start(versioned("a", "x", 1)).await;
    rig.add([versioned("b", "x", 2)]).await;
    rig.assert_none_can_run().await;
    assert!(rig.commits(leased.lease, "a").await);
    let entry = rig.entry(&leased).await;
    assert_eq!((entry.state, entry.attempts, rig.effects("a").await), (EventState::Done, 1, 1));
    assert!(rig.commits(rig.next("b").await.lease, "b").await);
    rig.advance(YEAR).await;
    rig.assert_none_can_run().await;
}

/// While the work runs, neither its writes nor the "done" mark can be seen.
pub async fn nothing_shows_before_the_commit(rig: Rig<impl TransactionalFixture>) {
    let (leased, gate) = (rig.start(event("a")).await, Gate::new());
    let look = async {
        gate.reached(1).await;
        let seen = (rig.entry(&leased).await.state, rig.effects("a").await);
        assert_eq!(seen, (EventState::Pending, 0), "nothing shows before the commit");
        gate.open();
    };
    let handle = async { assert!(rig.commits_after(leased.lease, "a", gate.pass()).await) };
    tokio::join!(handle, look);
}

/// Work that fails is rolled back, and its error comes back as it was.
pub async fn failed_work_is_rolled_back(rig: Rig<impl TransactionalFixture>) {
    let leased = rig.start(event("a")).await;
    let fail = async { Err(HandlerError::retry_after(HOUR, "not yet")) };
    let answer = rig.try_handle(leased.lease, "a", fail).await;
    let Ok(Committed::WorkFailed(error)) = answer else { panic!("failed work gave {answer:?}") };
    assert_eq!((error.to_string().as_str(), error.requested_wait()), ("not yet", Some(HOUR)));
    assert_rolled_back(&rig, &leased).await;
}

/// Work that panics is rolled back, and uses up no room for transactions.
pub async fn panicking_work_is_rolled_back(rig: Rig<impl TransactionalFixture>) {
    let leased = rig.start(event("a")).await;
    for _ in 0..=rig.store().max_transactions() {
        // Unlike `panic!`, this prints nothing that could be taken for the case's failure.
        let panic = async { std::panic::resume_unwind(Box::new("the handler panicked")) };
        let answer = AssertUnwindSafe(rig.try_handle(leased.lease, "a", panic)).catch_unwind();
        let answer = answer.await;
        assert!(matches!(answer, Err(_) | Ok(Ok(Committed::WorkFailed(_)))), "{answer:?}");
    }
    assert_rolled_back(&rig, &leased).await;
}

/// A call that is dropped during its work is rolled back, and uses up no room for transactions.
pub async fn dropped_work_is_rolled_back(rig: Rig<impl TransactionalFixture>) {
    let (leased, gate) = (rig.start(event("a")).await, Gate::new());
    for calls in 1..=rig.store().max_transactions() + 1 {
        tokio::select! {
            _ = rig.commits_after(leased.lease, "a", gate.pass()) => panic!("the work was cut"),
            () = gate.reached(calls) => {}
        }
    }
    assert_rolled_back(&rig, &leased).await;
}

/// Wherever a call is dropped, a second one leaves the effect there exactly once.
pub async fn a_call_dropped_anywhere_commits_at_most_once(rig: Rig<impl TransactionalFixture>) {
    for polls in 1..=20 {
        let (leased, effect) = (rig.start(event(polls)).await, polls.to_string());
        abandon(polls, rig.commits(leased.lease, &effect)).await;
        rig.commits(leased.lease, &effect).await;
        let end = (rig.entry(&leased).await.state, rig.effects(&effect).await);
        assert_eq!(end, (EventState::Done, 1), "dropped after {polls} polls");
    }
}

/// A lease that was taken over, or never granted, commits nothing.
pub async fn a_lost_lease_commits_nothing(rig: Rig<impl TransactionalFixture>) {
    let late = rig.start(event("a")).await.lease;
    rig.advance(2 * HOUR).await;
    let holder = rig.next("a").await.lease;
    for lost in [late, Lease::new(late.sequence, token()), Lease::new(i64::MAX, holder.token)] {
        assert!(!rig.commits(lost, "a").await, "a stale token is refused");
    }
    assert_eq!(rig.effects("a").await, 0);
    assert!(rig.commits(holder, "a").await);
}

/// A lease that has expired, but that nobody has taken, still commits.
pub async fn an_expired_lease_commits_until_taken(rig: Rig<impl TransactionalFixture>) {
    let lease = rig.start(event("a")).await.lease;
    rig.advance(2 * HOUR).await;
    assert!(rig.commits(lease, "a").await);
    rig.assert_none_can_run().await;
}

/// A lease that was settled, in whatever way, commits nothing.
pub async fn a_settled_lease_commits_nothing(rig: Rig<impl TransactionalFixture>) {
    for (number, outcome) in every_outcome().into_iter().enumerate() {
        let leased = rig.start(event(number)).await;
        rig.settle(leased.lease, outcome).await;
        let before = rig.entry(&leased).await;
        assert!(!rig.commits(leased.lease, "a").await, "a settled lease counts as lost");
        assert_eq!((rig.entry(&leased).await, rig.effects("a").await), (before, 0));
    }
}

/// After a commit whose reply was lost, neither a repeat nor a recorded failure changes anything.
pub async fn a_commit_is_final(rig: Rig<impl TransactionalFixture>) {
    let leased = rig.start(event("a")).await;
    assert!(rig.commits(leased.lease, "a").await);
    let before = rig.entry(&leased).await;
    assert!(!rig.commits(leased.lease, "a").await, "a settled lease counts as lost");
    rig.settle(leased.lease, retry(HOUR)).await;
    assert_eq!((rig.entry(&leased).await, rig.effects("a").await), (before, 1));
}

/// Follow-ups that are left in a transaction exist if and only if it commits, and once.
pub async fn follow_ups_commit_with_their_transaction(rig: Rig<impl TransactionalFixture>) {
    let leased = rig.start(event("a")).await;
    let lost = Lease::new(leased.lease.sequence, token());
    for (lease, fails, expected) in
        [(leased.lease, true, 0), (lost, false, 0), (leased.lease, false, 1)]
    {
        let (own, left) = (rig.clone(), leaving(&leased, "receipt").follow_ups);
        let handling = rig.store().handle_in_transaction(
            lease,
            Box::new(move |connection| {
                Box::pin(async move {
                    own.store().accept_in(connection, &left).await?;
                    own.store().accept_in(connection, &left).await?;
                    if fails { Err("declined".into()) } else { Ok(()) }
                })
            }),
        );
        let has_committed = matches!(handling.await, Ok(Committed::Yes));
        let found = rig.lease_all_like(request_for(&["receipt"], 9)).await;
        assert_eq!((usize::from(has_committed), found.len()), (expected, expected));
    }
}
