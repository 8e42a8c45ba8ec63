use std::collections::BTreeSet;

use webhook_core::DeliveryState::{Delivered, Failed, Pending, Skipped};
use webhook_core::store::{Accepted, Fenced, Outbox};

use super::calls::{MAIN, delivered, endpoint_id, failed, publication, quotas, retry_in, settings};
use crate::conformance::rig::{HOUR, RACERS, abandon, count};
use crate::conformance::{Fixture, Rig};

/// Endpoints that are created at once do not pass the limit, and racing repeats agree.
pub async fn racers_keep_the_tenant_limit(rig: Rig<impl Fixture<Store: Outbox>>) {
    for (owner, limit) in [("one", 1), ("five", 5)] {
        let racers = rig.race(|rig, index| async move {
            rig.try_create(owner, &format!("{owner}-{index}"), &settings(&[]), limit)
                .await
                .is_some()
        });
        assert_eq!(count(&racers.await, true), limit, "the limit holds in a race");
    }
    let repeats =
        rig.race(|rig, _| async move { rig.try_create("", MAIN, &settings(&[]), 1).await });
    assert_eq!(count(&repeats.await, Some(rig.endpoint(MAIN).await)), RACERS);
    assert_eq!(rig.endpoints().await.len(), 7);
}

/// Of many updates from one revision, one is applied.
pub async fn one_racer_updates_an_endpoint(rig: Rig<impl Fixture<Store: Outbox>>) {
    let revision = rig.create(MAIN).await.settings.revision;
    let racers = rig.race(|rig, index| async move {
        let (id, given) = (endpoint_id(MAIN), settings(&[&index.to_string()]));
        let answer = rig.store().update_endpoint(&id, revision, &given).await;
        (answer.expect("update_endpoint") == Fenced::Applied).then_some(given)
    });
    let winners: Vec<_> = racers.await.into_iter().flatten().collect();
    assert_eq!(winners, [rig.endpoint(MAIN).await.settings]);
}

/// Of many publishers of the same events, in any order, one stores each. Racing repeats agree.
pub async fn one_racer_publishes_an_event(rig: Rig<impl Fixture<Store: Outbox>>) {
    const EVENTS: usize = 12;
    rig.create(MAIN).await;
    rig.create("other").await;
    let racers = rig.race(|rig, index| async move {
        let mut batch: Vec<_> = (0..EVENTS).map(publication).collect();
        fastrand::Rng::with_seed(index as u64).shuffle(&mut batch);
        count(&rig.publish(&batch).await, Accepted::Stored)
    });
    assert_eq!(racers.await.iter().sum::<usize>(), EVENTS, "one publisher wins");

    let repeated = publication("repeated");
    rig.race(|rig, _| {
        let repeated = repeated.clone();
        async move { rig.publish_new([repeated]).await }
    })
    .await;
    assert_eq!(rig.deliveries().await.len(), 2 * (EVENTS + 1));
}

/// A reader sees all of a call's writes or none, and no disabling without its notice.
pub async fn a_call_is_one_transaction(rig: Rig<impl Fixture<Store: Outbox>>) {
    const EVENTS: usize = 200;
    rig.create(MAIN).await;
    let writer = rig.clone();
    let writing = tokio::spawn(async move {
        writer.publish_new((0..EVENTS).map(publication)).await;
        writer.end_all(&writer.take_all().await, failed()).await;
    });
    while !writing.is_finished() {
        for state in [Pending, Failed] {
            let seen = rig.count_deliveries(state).await;
            assert!(seen == 0 || seen == EVENTS, "{seen} of {EVENTS} deliveries are {state:?}");
        }
        let (_, is_enabled) = rig.standing().await;
        assert!(is_enabled || rig.notices().await.len() == 1, "disabled without a notice");
        tokio::task::yield_now().await;
    }
    writing.await.expect("the writer");
}

/// Each delivery goes to one of many dispatchers, both when new and when its lease has expired.
pub async fn each_delivery_goes_to_one_racer(rig: Rig<impl Fixture<Store: Outbox>>) {
    const DELIVERIES: usize = 80;
    rig.create("a").await;
    rig.create("b").await;
    rig.publish_new((0..DELIVERIES / 2).map(publication)).await;
    for _ in 0..2 {
        let racers = rig.race(|rig, index| async move {
            let order = if index % 2 == 0 { ["a", "b"] } else { ["b", "a"] };
            rig.take(&quotas(&order.map(|id| (id, 2)))).await
        });
        let leased = [racers.await.concat(), rig.take_all().await].concat();
        let distinct: BTreeSet<_> = leased.iter().map(|one| one.lease.sequence).collect();
        assert_eq!([leased.len(), distinct.len()], [DELIVERIES; 2], "one lease for each delivery");
        rig.advance(2 * HOUR).await;
    }
}

/// When a late dispatcher settles just as others ask for work, either it wins or one of them does.
pub async fn a_late_dispatcher_or_its_successor_wins(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.create(MAIN).await;
    for round in 0..4 {
        let late = rig.begin(publication(round)).await;
        rig.advance(2 * HOUR).await;
        let racers = rig.race(|rig, index| async move {
            if index != round * 8 {
                return (false, rig.take(&quotas(&[(MAIN, 1)])).await);
            }
            rig.due().await;
            (rig.end_each([(late, delivered())]).await == [Fenced::Applied], Vec::new())
        });
        let (settled, taken): (Vec<_>, Vec<_>) = racers.await.into_iter().unzip();
        let taken = taken.concat();
        assert_eq!(count(&settled, true) + taken.len(), 1, "one of them has the delivery");
        rig.end_all(&taken, delivered()).await;
        assert_eq!(rig.progress(&round.to_string()).await, (Delivered, 1));
    }
}

/// Failures that are settled at once, each twice and across endpoints, are each counted once,
/// and disable an endpoint with one notice.
pub async fn racing_failures_file_one_notice(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.create(MAIN).await;
    rig.create("other").await;
    for (events, standing, notices) in [(8, (8, true), 0), (16, (10, false), 2)] {
        rig.publish_new((0..events).map(|number| publication(format!("{events}-{number}")))).await;
        let mut leased = rig.take_all().await;
        leased.sort_by_key(|one| one.event.id.clone());
        rig.race(|rig, index| {
            let mut pair = leased[index / 2 % events * 2..][..2].to_vec();
            pair.rotate_left(index % 2);
            async move { rig.end_all(&pair, failed()).await }
        })
        .await;
        assert_eq!(rig.standing().await, standing, "each failure counts once");
        assert_eq!(rig.notices().await.len(), notices, "one notice for each endpoint");
    }
    assert!(rig.deliveries().await.iter().all(|one| one.attempts.len() == 1));
}

/// Events that are published, retried or replayed while their endpoint is being disabled are
/// kept, and none is sent afterwards.
pub async fn disabling_during_publishing_loses_nothing(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.create(MAIN).await;
    for round in 1..=3 {
        rig.enable(MAIN).await;
        rig.race(|rig, index| async move {
            if index == round * 8 {
                rig.disable(MAIN).await;
            }
            rig.publish_new([publication(format!("{round}-{index}"))]).await;
            if index % 4 == 1 {
                rig.end_all(&rig.take(&quotas(&[(MAIN, 2)])).await, retry_in(HOUR)).await;
                rig.replay_to(MAIN).await;
            }
        })
        .await;
        rig.advance(2 * HOUR).await;
        assert_eq!(rig.take_all().await, [], "a disabled endpoint gets nothing");
        assert_eq!(rig.count_deliveries(Skipped).await, round * RACERS, "all are kept");
    }
}

/// Racing replays take each delivery once.
pub async fn racing_replays_take_each_delivery_once(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.create(MAIN).await;
    rig.disable(MAIN).await;
    rig.publish_new((0..40).map(publication)).await;
    rig.enable(MAIN).await;
    let replayed = rig.race(|rig, _| async move { rig.replay_to(MAIN).await }).await;
    assert_eq!((replayed.iter().sum::<u64>(), rig.take_all().await.len()), (40, 40));
}

/// While events are published and many dispatchers work, none is left behind or sent twice.
pub async fn racing_dispatchers_strand_nothing(rig: Rig<impl Fixture<Store: Outbox>>) {
    const ROUNDS: usize = 3;
    rig.create(MAIN).await;
    rig.race(|rig, index| async move {
        for round in 0..ROUNDS {
            rig.publish_new([publication(round * RACERS + index)]).await;
            rig.end_all(&rig.take(&quotas(&[(MAIN, 2)])).await, delivered()).await;
        }
    })
    .await;
    rig.end_all(&rig.take_all().await, delivered()).await;
    let all = rig.deliveries().await;
    let ends: Vec<_> = all.iter().map(|one| (one.state, one.attempts.len())).collect();
    assert_eq!(ends, [(Delivered, 1); ROUNDS * RACERS]);
}

/// A call that is dropped half-way can be repeated, and then has happened once.
pub async fn dropped_calls_leave_the_store_usable(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.create(MAIN).await;
    for polls in 1..=9 {
        let given = publication(polls);
        abandon(polls, rig.publish_new([given.clone()])).await;
        let lease = rig.begin(given).await;
        abandon(polls, rig.prolong(&[lease], HOUR)).await;
        abandon(polls, rig.end(lease, failed())).await;
        rig.end(lease, failed()).await;
        assert_eq!(rig.progress(&polls.to_string()).await, (Failed, 1));
    }
    assert_eq!(rig.standing().await, (9, true));
}
