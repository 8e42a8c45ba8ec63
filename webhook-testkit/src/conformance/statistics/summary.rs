use webhook_core::store::{Inbox, Outbox, Outcome, SourceState, Summary};
use webhook_core::{EndpointId, Next};

use crate::TestEvent;
use crate::conformance::inbox::calls::{dead, event, everything, retry, source, versioned};
use crate::conformance::outbox::calls::{
    MAIN, attempted, delivered, failed, only_to, publication, publication_for, retry_in,
};
use crate::conformance::rig::{HOUR, YEAR};
use crate::conformance::{Fixture, Rig};

/// Pending work is counted over all tenants, whether it is due, waiting or running, and each
/// figure stops at the bound.
pub async fn backlogs_are_counted(rig: Rig<impl Fixture<Store: Outbox>>) {
    assert_eq!(rig.summary(u64::MAX).await, Summary::default());
    let endings = [Outcome::Done, Outcome::Stale, dead(), dead(), Outcome::Exhausted, retry(YEAR)];
    for (number, outcome) in endings.into_iter().enumerate() {
        rig.settle(rig.start(event(number)).await.lease, outcome).await;
    }
    rig.start(versioned("running", "x", 1)).await;
    rig.add([versioned("passed-over", "x", 2)]).await;
    rig.assert_none_can_run().await;
    rig.add([event("due"), event("due").tenant("acme")]).await;

    for (owner, id) in [("", MAIN), ("acme", "other"), ("acme", "off")] {
        rig.create_for(owner, id, &[]).await;
    }
    rig.disable("off").await;
    for (number, outcome) in [delivered(), failed(), retry_in(YEAR)].into_iter().enumerate() {
        rig.send(publication(number), outcome).await;
    }
    rig.begin(publication("running")).await;
    rig.publish_new([publication("due"), publication_for("acme", "due")]).await;

    for (up_to, expected) in [(u64::MAX, [5, 4, 3]), (4, [4, 4, 3]), (2, [2; 3]), (0, [0; 3])] {
        let Summary { inbox, outbox, dead_events, .. } = rig.summary(up_to).await;
        assert_eq!([inbox.pending, outbox.pending, dead_events], expected, "up to {up_to}");
    }
}

/// A backlog's age is that of its oldest record, however late that is due, and whatever the bound.
pub async fn a_backlog_is_as_old_as_its_oldest(rig: Rig<impl Fixture<Store: Outbox>>) {
    let hours = async || {
        let Summary { inbox, outbox, .. } = rig.summary(1).await;
        [inbox, outbox].map(|backlog| backlog.oldest.map(|age| age.as_secs() / HOUR.as_secs()))
    };
    rig.create(MAIN).await;
    rig.finish(&[rig.start(event("done")).await]).await;
    rig.send(publication("done"), delivered()).await;
    rig.advance(HOUR).await;
    assert_eq!(hours().await, [None, None]);

    rig.settle(rig.start(event("old")).await.lease, retry(9 * HOUR)).await;
    rig.advance(HOUR).await;
    rig.send(publication("old"), retry_in(9 * HOUR)).await;
    rig.advance(2 * HOUR).await;
    let (event, delivery) = (rig.start(event("new")).await, rig.begin(publication("new")).await);
    rig.advance(HOUR / 2).await;
    assert_eq!(hours().await, [Some(3), Some(2)], "the age of the oldest");

    rig.settle(event.lease, retry(YEAR)).await;
    rig.end(delivery, retry_in(YEAR)).await;
    rig.advance(10 * HOUR).await;
    rig.finish(&[rig.next("old").await]).await;
    rig.end(rig.take_next("old").await.lease, delivered()).await;
    assert_eq!(hours().await, [Some(10), Some(10)], "the age of the oldest");
}

/// An endpoint counts as failing or as disabled, never as both, and a deleted one as neither.
pub async fn endpoints_are_counted_by_health(rig: Rig<impl Fixture<Store: Outbox>>) {
    for (id, outcome) in [
        ("healthy", delivered()),
        ("retrying", retry_in(YEAR)),
        ("failed", failed()),
        ("deleted", failed()),
        ("gone", attempted(Next::Gone)),
        ("off", failed()),
        ("idle", delivered()),
    ] {
        rig.create_for(id, id, &[]).await;
        rig.publish_new([only_to(id, publication_for(id, "a"))]).await;
        rig.end_all(&rig.take_all().await, outcome).await;
    }
    rig.delete("deleted").await;
    rig.disable("off").await;
    rig.disable("idle").await;
    for (up_to, expected) in [(9, [2, 3]), (1, [1, 1])] {
        let Summary { failing_endpoints, disabled_endpoints, .. } = rig.summary(up_to).await;
        assert_eq!([failing_endpoints, disabled_endpoints], expected, "failing and disabled");
    }
}

/// What is replayed has waited only since then, and does not hide what has waited longer.
pub async fn a_replay_starts_the_wait_again(rig: Rig<impl Fixture<Store: Outbox>>) {
    let hours = async || {
        let Summary { inbox, outbox, .. } = rig.summary(9).await;
        [inbox, outbox].map(|backlog| backlog.oldest.map(|age| age.as_secs() / HOUR.as_secs()))
    };
    rig.create(MAIN).await;
    rig.settle(rig.start(event("old")).await.lease, dead()).await;
    rig.send(publication("old"), failed()).await;
    rig.advance(48 * HOUR).await;
    let live = rig.start(event("live")).await;
    rig.advance(2 * HOUR).await;
    rig.replay(&everything()).await;
    rig.store()
        .replay_deliveries(&EndpointId::from_stored(MAIN), None, None)
        .await
        .expect("replay");
    rig.advance(HOUR).await;
    assert_eq!(hours().await, [Some(3), Some(1)]);
    rig.finish(&[live]).await;
    assert_eq!(hours().await, [Some(1), Some(1)]);
}

/// A source is listed if it is paused or has pending or dead events, and each figure is bounded.
pub async fn each_source_is_counted_apart(rig: Rig<impl Fixture<Store: Outbox>>) {
    for (number, outcome) in [Outcome::Done, dead(), dead(), retry(YEAR)].into_iter().enumerate() {
        rig.settle(rig.start(event(number)).await.lease, outcome).await;
    }
    rig.start(versioned("running", "x", 1)).await;
    rig.add([versioned("set-aside", "x", 2)]).await;
    rig.assert_none_can_run().await;
    rig.add([TestEvent::new("beta", "due")]).await;
    for (name, is_paused) in [("gamma", true), ("delta", false)] {
        rig.store().set_paused(&source(name), is_paused).await.expect("set_paused");
    }
    let state = |name, is_paused, [pending, retrying, dead]: [u64; 3]| SourceState {
        name: source(name),
        is_paused,
        pending,
        retrying,
        dead,
    };
    for (up_to, counts) in [(u64::MAX, [3, 1, 2]), (1, [1; 3])] {
        assert_eq!(
            rig.store().source_states(up_to).await.expect("source_states"),
            [
                state("alpha", false, counts),
                state("beta", false, [1, 0, 0]),
                state("gamma", true, [0; 3])
            ]
        );
    }
}
