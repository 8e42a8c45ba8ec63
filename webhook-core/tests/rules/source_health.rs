use std::time::{Duration, SystemTime, UNIX_EPOCH};

use webhook_core::RefusalReason::*;
use webhook_core::SourceHealth;
use webhook_core::store::Happening::{self, Accepted, Duplicate, Handled, Refused, Retried};

const JUNK: Happening = Refused(BadSignature);

fn at(minutes: u64) -> SystemTime {
    UNIX_EPOCH + Duration::from_mins(minutes)
}

/// One thing happens each minute, from this one on.
fn seen(from: u64, happenings: &[Happening]) -> SourceHealth {
    let mut health = SourceHealth::default();
    happenings.iter().zip(from..).for_each(|(&what, minute)| health.record(what, at(minute)));
    health
}

#[test]
fn the_alarm_needs_repeats_with_nothing_accepted_since_or_an_authentic_request() {
    for (happenings, alarm) in [
        (&[JUNK, JUNK][..], None),
        (&[JUNK, Refused(MissingHeader), JUNK], Some((BadSignature, 0))),
        (&[JUNK, JUNK, JUNK, Duplicate], None),
        (&[JUNK, JUNK, Accepted, JUNK, JUNK], None),
        (&[JUNK, Accepted, JUNK, JUNK, JUNK], Some((BadSignature, 2))),
        (&[Refused(Visit); 9], None),
        (&[Refused(HandlerFailed)], Some((HandlerFailed, 0))),
        (&[Refused(Store), Accepted], None),
        (&[Refused(TooOld), Accepted], Some((TooOld, 0))),
        (&[JUNK, JUNK, JUNK, Refused(TooOld)], Some((TooOld, 3))),
    ] {
        let expected = alarm.map(|(reason, since)| (reason, at(since)));
        assert_eq!(seen(0, happenings).alarm(at(30)), expected, "{happenings:?}");
    }
}

#[test]
fn an_alarm_ends_an_hour_after_a_loss_among_successes_and_otherwise_after_a_week() {
    let mut diagnosed = seen(0, &[JUNK, Accepted]);
    diagnosed.mistakes.insert("reserialised".to_owned(), at(0));
    for (health, end) in [(diagnosed, 60), (seen(0, &[JUNK; 3]), 7 * 24 * 60 + 2)] {
        assert_eq!([end - 1, end].map(|now| health.alarm(at(now)).is_some()), [true, false]);
    }
}

#[test]
fn processes_news_merges_by_time_whichever_saves_first() {
    let early = seen(0, &[JUNK, JUNK, Retried]);
    for (late, alarm, failures) in [
        (seen(9, &[Accepted, Handled]), None, None),
        (seen(9, &[JUNK, Retried]), Some((BadSignature, at(0))), Some(2)),
    ] {
        for [mut stored, news] in [[early.clone(), late.clone()], [late.clone(), early.clone()]] {
            stored.merge(news);
            assert_eq!(
                (stored.alarm(at(30)), stored.failures.map(|it| it.count)),
                (alarm, failures)
            );
        }
    }
}

#[test]
fn only_the_latest_unknown_names_are_kept() {
    let mut health = SourceHealth::default();
    (0..1_000).for_each(|minute| health.record_unknown_name(&minute.to_string(), at(minute)));
    assert_eq!((health.unknown_names.len(), health.unknown_names["990"]), (10, at(990)));
}

#[test]
fn losses_among_successes_date_from_the_first_of_their_spell() {
    for (later, since) in [(30, 0), (9_000, 9_000)] {
        let mut stored = seen(0, &[Refused(TooOld), Accepted]);
        stored.merge(seen(later, &[Refused(TooOld), Accepted]));
        assert_eq!(stored.alarm(at(later + 5)), Some((TooOld, at(since))));
    }
}
