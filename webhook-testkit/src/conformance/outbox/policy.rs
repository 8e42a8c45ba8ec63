//! The default policy from end to end: the schedule, the count and the notice.

use std::time::{Duration, Instant, UNIX_EPOCH};

use webhook_core::DeliveryState::{Delivered, Failed, Pending, Skipped};
use webhook_core::store::{DeliveryOutcome, Fenced, LeaseRequest, LeasedDelivery, Outbox};
use webhook_core::{
    DeliveryPolicy, DisableRule, DisabledReason, EndpointDisabled, Health, Next, SourceName, Step,
};

use super::calls::{
    MAIN, answered, attempted, delivered, failed, publication, publication_for, retry_in, tenant,
    test_event,
};
use crate::conformance::inbox::calls::source;
use crate::conformance::rig::{HOUR, YEAR, token};
use crate::conformance::{Fixture, Rig};

const MINUTE: Duration = Duration::from_secs(60);

/// What the default policy makes of a call that got no answer.
fn unanswered(leased: &LeasedDelivery) -> DeliveryOutcome {
    let policy = DeliveryPolicy::default();
    let step = Step::new(leased.step).expect("steps count from 1");
    let next = policy.next(&leased.event.event_type, step, None, UNIX_EPOCH, 0.5);
    let mut attempt = answered(0);
    (attempt.status, attempt.error) = (None, Some(format!("step {}", leased.step)));
    DeliveryOutcome::Attempted { attempt, next, rule: policy.disable_rule() }
}

/// Uses up the attempts of this many new deliveries.
async fn exhaust(rig: &Rig<impl Fixture<Store: Outbox>>, name: &str, deliveries: usize) {
    rig.publish_new((0..deliveries).map(|number| publication(format!("{name}-{number}")))).await;
    rig.end_all(&rig.take_all().await, failed()).await;
}

/// A delivery gets seven attempts over 32 h 36 min, none early and none late, and then fails.
pub async fn the_default_schedule_is_walked(rig: Rig<impl Fixture<Store: Outbox>>) {
    const MARGIN: Duration = Duration::from_secs(5);
    rig.create(MAIN).await;
    // The store's clock may run by itself, so each bound allows for the time that really passed.
    let (began, mut waited) = (Instant::now(), Duration::ZERO);
    rig.publish_new([publication("a")]).await;
    for (step, minutes) in (1..).zip([1, 5, 30, 2 * 60, 6 * 60, 24 * 60]) {
        let (leased, wait, settled) = (rig.take_next("a").await, minutes * MINUTE, Instant::now());
        assert_eq!(leased.step, step, "the place in the schedule");
        rig.end(leased.lease, unanswered(&leased)).await;
        assert_eq!(rig.standing().await, (0, true), "only an exhausted delivery counts");

        waited += wait;
        let found = rig.delivery("a").await;
        let due = found.next_attempt_at.and_then(|at| at.duration_since(found.published_at).ok());
        let bounds = waited..waited + began.elapsed() + MARGIN;
        assert!(due.is_some_and(|due| bounds.contains(&due)), "due after {due:?}, not {waited:?}");
        rig.advance(wait - MARGIN).await;
        assert!(rig.due().await.is_empty() || settled.elapsed() >= MARGIN, "due early");
        rig.advance(MARGIN).await;
    }
    assert_eq!(waited, 32 * HOUR + 36 * MINUTE);
    let last = rig.take_next("a").await;
    rig.end(last.lease, unanswered(&last)).await;

    let found = rig.delivery("a").await;
    let errors: Vec<_> = found.attempts.into_iter().filter_map(|one| one.error).collect();
    assert_eq!(errors, [1, 2, 3, 4, 5, 6, 7].map(|step| format!("step {step}")));
    assert_eq!((found.state, rig.standing().await), (Failed, (1, true)));
    rig.advance(YEAR).await;
    rig.assert_nothing_is_due().await;
}

/// Nine deliveries that use up the default schedule leave the endpoint enabled. The tenth
/// disables it, with one notice, however often the settlement is repeated.
pub async fn the_tenth_failure_disables(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.create(MAIN).await;
    rig.create_for("acme", "other", &[]).await;
    rig.publish_new((0..10).map(publication)).await;
    for _ in 0..6 {
        let leased = rig.take_all().await;
        rig.end_each(leased.iter().map(|one| (one.lease, unanswered(one)))).await;
        rig.advance(25 * HOUR).await;
    }
    let last = rig.take_all().await;
    assert_eq!(last.len(), 10);
    for (count, leased) in (1..).zip(&last) {
        assert_eq!(rig.notices().await, [], "no notice before the tenth");
        for _ in 0..2 {
            rig.end(leased.lease, unanswered(leased)).await;
            assert_eq!(rig.standing().await, (count, count < 10), "the count");
        }
    }
    rig.advance(YEAR).await;
    let disabled = rig.endpoint(MAIN).await.health.disabled;
    assert_eq!(disabled.map(|one| one.reason), Some(DisabledReason::TooManyFailures));
    assert_eq!(rig.notices().await.len(), 1, "exactly one notice");
    assert_eq!(rig.endpoint("other").await.health, Health::default());
}

/// The notice is an inbox event of the endpoint's tenant, which a worker can lease. Each new
/// disabling has its own.
pub async fn the_notice_is_an_inbox_event(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.create_for("acme", MAIN, &[]).await;
    let once = DeliveryOutcome::Attempted {
        attempt: answered(500),
        next: Next::Failed,
        rule: DisableRule::after(1),
    };
    for (reason, outcome) in [("too_many_failures", once), ("gone", attempted(Next::Gone))] {
        rig.enable(MAIN).await;
        let lease = rig.send(publication_for("acme", reason), outcome).await;
        let request = LeaseRequest::new(token(), vec![source(SourceName::NOTICES)], 9, HOUR);
        let leased = rig.lease_all_like(request).await;
        assert_eq!(leased.len(), 1, "exactly one notice");

        let expected = EndpointDisabled::notice(&rig.endpoint(MAIN).await, lease);
        let (expected, event) = (expected.expect("it is disabled"), &leased[0].event);
        assert_eq!((event.envelope(), event.payload()), (&expected.envelope, &expected.payload));
        assert_eq!(event.envelope().tenant, tenant("acme"));
        assert_eq!(event.json::<EndpointDisabled>().expect("a notice").reason, reason);
        rig.finish(&leased).await;
    }
}

/// A delivered event resets the count. A failed attempt marks the endpoint as failing, since the
/// first of them.
pub async fn a_delivered_event_resets_the_count(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.create(MAIN).await;
    rig.send(publication("retried"), retry_in(YEAR)).await;
    rig.advance(HOUR).await;
    let since = rig.endpoint(MAIN).await.health.failing_since.expect("it is failing");
    exhaust(&rig, "before", 9).await;
    assert_eq!(rig.endpoint(MAIN).await.health.failing_since, Some(since));
    assert_eq!(rig.standing().await, (9, true));
    rig.send(publication("good"), delivered()).await;
    assert_eq!(rig.endpoint(MAIN).await.health, Health::default());
    exhaust(&rig, "after", 9).await;
    assert_eq!((rig.standing().await, rig.notices().await), ((9, true), vec![]));
}

/// The settlements of one call count in their order, not in that of their deliveries.
pub async fn a_batch_counts_in_order(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.create(MAIN).await;
    for (failures, standing) in [(9, (3, true)), (7, (10, false))] {
        rig.publish_new((0..13).map(|number| publication(format!("{failures}-{number}")))).await;
        let mut leases: Vec<_> = rig.take_all().await.iter().map(|one| one.lease).collect();
        leases.sort_by(|a, b| b.cmp(a));
        let outcomes = (0..).map(|place| if place == failures { delivered() } else { failed() });
        assert_eq!(rig.end_each(leases.into_iter().zip(outcomes)).await, [Fenced::Applied; 13]);
        assert_eq!(rig.standing().await, standing, "a success after {failures} failures");
    }
    assert_eq!(rig.notices().await.len(), 1, "exactly one notice");
}

/// Automatic disabling skips what waits, also what began to wait in the same call. Test events
/// and running deliveries go on, and a late success does not enable the endpoint.
pub async fn automatic_disabling_skips_what_waits(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.create(MAIN).await;
    exhaust(&rig, "old", 9).await;
    rig.send(publication("later"), retry_in(YEAR)).await;
    let mut endings = Vec::new();
    for (id, outcome) in
        [("before", retry_in(HOUR)), ("tenth", failed()), ("after", retry_in(HOUR))]
    {
        endings.push((rig.begin(publication(id)).await, outcome));
    }
    let running = rig.begin(publication("running")).await;
    rig.publish_new([publication("due"), test_event("test")]).await;
    assert_eq!(rig.end_each(endings).await, [Fenced::Applied; 3]);

    for (id, attempts) in [("later", 1), ("before", 1), ("after", 1), ("due", 0)] {
        assert_eq!(rig.progress(id).await, (Skipped, attempts), "{id} is skipped");
    }
    assert_eq!([rig.progress("test").await, rig.progress("running").await], [(Pending, 0); 2]);
    rig.end(running, delivered()).await;
    assert_eq!(
        (rig.progress("running").await, rig.standing().await),
        ((Delivered, 1), (10, false))
    );
}

/// A test event gets one attempt, also on a disabled endpoint, and never changes the health.
pub async fn a_test_event_never_counts(rig: Rig<impl Fixture<Store: Outbox>>) {
    rig.create(MAIN).await;
    for (failures, standing) in [(0, (0, true)), (9, (9, true)), (1, (10, false))] {
        exhaust(&rig, &failures.to_string(), failures).await;
        let before = rig.endpoint(MAIN).await;
        let (bad, good) = (format!("bad-{failures}"), format!("good-{failures}"));
        rig.publish_new([test_event(&bad)]).await;
        let leased = rig.take_next(&bad).await;
        rig.end(leased.lease, unanswered(&leased)).await;
        assert_eq!(rig.endpoint(MAIN).await, before, "a test event never counts");
        rig.send(test_event(&good), delivered()).await;
        assert_eq!(rig.endpoint(MAIN).await, before, "a test event never counts");
        assert_eq!(
            [rig.progress(&bad).await, rig.progress(&good).await],
            [(Failed, 1), (Delivered, 1)]
        );
        assert_eq!(rig.standing().await, standing);
    }
    rig.send(test_event("postponed"), DeliveryOutcome::Postponed(Duration::ZERO)).await;
    rig.take_next("postponed").await;
}
