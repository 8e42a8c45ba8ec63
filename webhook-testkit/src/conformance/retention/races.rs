use webhook_core::store::{EventState, Outcome, Settlement};

use super::{FullStore, events, one_published, one_received, payloads, published};
use crate::conformance::inbox::calls::{all_in, event, everything, retry, versioned};
use crate::conformance::outbox::calls::{MAIN, delivered, failed, publication, retry_in};
use crate::conformance::rig::{HOUR, RACERS, YEAR};
use crate::conformance::{Fixture, Rig};

const EVENTS: u64 = 60;

/// Leaves old events that could be either pruned or replayed.
async fn finish_long_ago(rig: &Rig<impl Fixture<Store: FullStore>>) {
    rig.add((0..EVENTS).map(|number| event(number).payload("kept"))).await;
    rig.finish(&rig.lease_all().await).await;
    rig.create(MAIN).await;
    rig.publish_new((0..EVENTS).map(publication)).await;
    rig.disable(MAIN).await;
    rig.enable(MAIN).await;
    rig.advance(2 * HOUR).await;
}

/// Processes that prune at once remove each record once, and leave none.
pub async fn racing_pruners_share_the_work(rig: Rig<impl Fixture<Store: FullStore>>) {
    finish_long_ago(&rig).await;
    for expired in [payloads, events, published] {
        let pruned = rig.race(|rig, _| async move { rig.prune_all(expired(HOUR)).await }).await;
        assert_eq!(pruned.iter().sum::<u64>(), EVENTS, "{:?}", expired(HOUR));
    }
}

/// A record that is pruned and replayed at once is either gone, or pending and whole.
pub async fn a_replay_or_the_pruner_wins(rig: Rig<impl Fixture<Store: FullStore>>) {
    finish_long_ago(&rig).await;
    let racers = rig.race(|rig, index| async move {
        match index % 8 {
            3 => [rig.replay(&all_in(EventState::Done)).await, 0],
            4 => [0, rig.replay_to(MAIN).await],
            _ => {
                rig.prune(&[payloads, events, published][index % 3](HOUR), 4).await;
                [0, 0]
            }
        }
    });
    let replayed = racers.await.iter().fold([0, 0], |sum, one| [sum[0] + one[0], sum[1] + one[1]]);
    let (received, sent) = (rig.lease_all().await, rig.take_all().await);
    assert_eq!([received.len() as u64, sent.len() as u64], replayed, "replayed work stays");
    assert!(received.iter().all(|one| one.event.payload() == "kept"), "a payload was pruned");
    assert_eq!(rig.deliveries().await.len(), sent.len());
}

/// An event whose last deliveries finish at the same moment is pruned all the same.
pub async fn deliveries_that_finish_at_once_are_pruned(rig: Rig<impl Fixture<Store: FullStore>>) {
    rig.create(MAIN).await;
    rig.create("other").await;
    rig.publish_new((0..RACERS / 2).map(publication)).await;
    let mut leased = rig.take_all().await;
    leased.sort_by_key(|one| one.event.id.clone());
    rig.race(|rig, index| {
        let lease = leased[index].lease;
        async move { rig.end(lease, delivered()).await }
    })
    .await;
    rig.advance(2 * HOUR).await;
    assert_eq!(rig.prune_all(published(HOUR)).await, RACERS as u64 / 2);
}

/// Work that is settled while it is erased does not come back, and holds no object.
pub async fn a_settlement_undoes_no_erasure(rig: Rig<impl Fixture<Store: FullStore>>) {
    rig.create(MAIN).await;
    let mut leases = Vec::new();
    for number in 0..RACERS / 4 {
        let handler = rig.start(versioned(number, &number.to_string(), 1)).await.lease;
        leases.push((handler, rig.begin(publication(number)).await));
    }
    rig.race(|rig, index| {
        let (number, (handler, delivery)) = (index / 4, leases[index / 4]);
        let endings = [(retry(HOUR), retry_in(HOUR)), (Outcome::Done, failed())];
        let (handled, sent) = endings[number % 2].clone();
        async move {
            match index % 4 {
                0 => assert_eq!(rig.erase(one_received(number)).await, 1),
                1 => drop(rig.settle_each(&[Settlement::new(handler, handled)]).await),
                2 => drop(rig.end_each([(delivery, sent)]).await),
                _ => assert_eq!(rig.erase(one_published(number)).await, 1),
            }
        }
    })
    .await;
    rig.advance(YEAR).await;
    assert_eq!((rig.list(&everything()).await, rig.deliveries().await), (vec![], vec![]));
    rig.assert_nothing_is_due().await;
    rig.add((0..leases.len()).map(|n| versioned(format!("next-{n}"), &n.to_string(), 2))).await;
    rig.finish(&rig.lease_all().await).await;
    assert_eq!(rig.count_in(EventState::Done).await, leases.len(), "an object is still held");
}
