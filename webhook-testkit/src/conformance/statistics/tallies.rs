use std::time::{Duration, SystemTime, UNIX_EPOCH};

use webhook_core::store::{Inbox, Store, Subject, Tally};
use webhook_core::{RefusalReason, SourceName};

use super::tally;
use crate::conformance::rig::{RACERS, YEAR, token};
use crate::conformance::{Fixture, Rig};

const MINUTE: Duration = Duration::from_secs(60);

/// Seconds past a time that is no whole minute, so that periods counted from 1970 would show.
fn at(seconds: u64) -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(1_700_000_007 + seconds)
}

/// The store has one place where its process counts.
pub async fn the_activity_is_shared(rig: Rig<impl Fixture<Store: Inbox>>) {
    let activity = || rig.store().activity().expect("a store with statistics has an activity");
    activity().count_delivery(true);
    assert_eq!([activity().take_counts().len(), activity().take_counts().len()], [1, 0]);
}

/// A tally replaces its own writer's earlier one, and adds to those of others.
pub async fn a_tally_replaces_its_writers_own(rig: Rig<impl Fixture<Store: Inbox>>) {
    let (one, other) = (token(), token());
    rig.save(one, &[]).await;
    assert_eq!(rig.tallies(at(0), MINUTE).await, []);
    rig.save(one, &[tally(at(0), 1), tally(at(60), 2)]).await;
    rig.save(other, &[tally(at(60), 10)]).await;
    for _ in 0..2 {
        rig.save(one, &[tally(at(60), 3)]).await;
        let expected = [tally(at(0), 1), tally(at(60), 13)];
        assert_eq!(rig.tallies(at(0), MINUTE).await, expected, "a tally replaces its writer's");
    }
}

/// Periods count from `since`, come oldest first, and are left out if they have no tally.
pub async fn periods_count_from_since(rig: Rig<impl Fixture<Store: Inbox>>) {
    const HUGE: u64 = 1 << 40;
    let saved = [(600, HUGE), (0, 1), (60, 2), (119, 4), (120, 8)];
    rig.save(token(), &saved.map(|(start, size)| tally(at(start), size))).await;
    for (since, width, expected) in [
        (0, MINUTE, &[(0, 1), (60, 6), (120, 8), (600, HUGE)][..]),
        (0, 2 * MINUTE, &[(0, 7), (120, 8), (600, HUGE)]),
        (1, 2 * MINUTE, &[(1, 14), (481, HUGE)]),
        (60, Duration::from_secs(1), &[(60, 2), (119, 4), (120, 8), (600, HUGE)]),
        (0, YEAR, &[(0, HUGE + 15)]),
        (601, MINUTE, &[]),
    ] {
        let expected: Vec<_> = expected.iter().map(|&(start, n)| tally(at(start), n)).collect();
        assert_eq!(rig.tallies(at(since), width).await, expected, "{width:?} from {since}");
    }
}

/// Writers that save at once, each racing its own repeat, are each counted once.
pub async fn racing_writers_add_up(rig: Rig<impl Fixture<Store: Inbox>>) {
    let writers: Vec<_> = (0..RACERS / 2).map(|_| token()).collect();
    rig.race(|rig, index| {
        let writer = writers[index / 2];
        async move { rig.save(writer, &[tally(at(0), 1), tally(at(60), 2)]).await }
    })
    .await;
    let expected = [tally(at(0), writers.len() as u64), tally(at(60), RACERS as u64)];
    assert_eq!(rig.tallies(at(0), MINUTE).await, expected);
}

/// A tally replaces only that of its own subject, and is read alone or with all the others.
pub async fn subjects_are_kept_apart(rig: Rig<impl Fixture<Store: Inbox>>) {
    let name = SourceName::from_stored("pay");
    let refusals = Subject::Refusals(name.clone(), RefusalReason::TooOld);
    let subjects = [Subject::Everything, Subject::Source(name), refusals];
    let of = |(subject, size)| Tally { subject, ..tally(at(0), size) };
    let saved = Vec::from_iter(subjects.into_iter().zip(1..).map(of));
    rig.save(token(), &saved).await;
    let read =
        async |subject| rig.store().read_tallies(subject, at(0), MINUTE).await.expect("read");
    assert_eq!(read(None).await, saved);
    assert_eq!(read(Some(&saved[1].subject)).await, saved[1..2]);
}
