//! The small types that every store is written with.

use futures_util::FutureExt;
use webhook_core::SourceName;
use webhook_core::store::*;
use webhook_core::store::{Happening, Role};
use webhook_core::{Attempt, DeliveryState, DisabledReason, Tenant, async_trait};

#[test]
fn stored_names_are_pinned() {
    for name in ["pending", "done", "stale", "dead"] {
        assert_eq!(EventState::from_name(name).map(EventState::as_str), Some(name));
    }
    for name in ["pending", "delivered", "failed", "skipped"] {
        assert_eq!(DeliveryState::from_name(name).map(DeliveryState::as_str), Some(name));
    }
    for name in ["manual", "too_many_failures", "gone"] {
        assert_eq!(DisabledReason::from_stored(name).as_str(), name);
    }
    assert_eq!((EventState::from_name("new"), DeliveryState::from_name("new")), (None, None));
    assert_eq!(DisabledReason::from_stored("new"), DisabledReason::Manual);
}

#[test]
fn a_query_sees_one_tenant_or_all() {
    let [acme, zenith] = ["acme", "zenith"].map(|name| Tenant::new(name).unwrap());
    let one = Tenants::One(acme.clone());
    assert!(one.includes(&acme) && !one.includes(&zenith) && !one.includes(&Tenant::default()));
    assert!(Tenants::All.includes(&zenith));
}

#[test]
fn pages_and_kept_answers_are_bounded() {
    let (first, next) = (Page::first(usize::MAX), Page::first(20).after(7));
    assert_eq!([first, next].map(|page| (page.limit(), page.below())), [(500, i64::MAX), (20, 7)]);
    assert_eq!(Attempt::MAX_RESPONSE_BODY, 16_384);
}

#[test]
fn an_error_says_whether_the_write_may_have_happened() {
    let not_done = StoreError::not_done(StoreErrorKind::Full, "no room");
    let in_doubt = StoreError::in_doubt(StoreErrorKind::Unavailable, "cut off");
    assert!(!not_done.may_have_happened() && in_doubt.may_have_happened());
    assert_eq!(in_doubt.kind(), StoreErrorKind::Unavailable);
    assert_eq!(not_done.to_string(), "the store is full: no room");
}

#[test]
fn an_errors_chain_has_each_cause_once() {
    #[derive(Debug, thiserror::Error)]
    #[error("cannot write")]
    struct Write(#[source] std::io::Error);

    let error = StoreError::not_done(StoreErrorKind::Full, Write(std::io::Error::other("no room")));
    let chain = std::iter::successors(Some(&error as &dyn std::error::Error), |e| e.source());
    let texts: Vec<_> = chain.map(ToString::to_string).collect();
    assert_eq!(texts, ["the store is full: cannot write", "no room"]);
    assert!(error.inner().is::<Write>());
}

#[test]
fn a_signal_wakes_all_who_were_listening_and_no_later_one() {
    let signal = Signal::default();
    let (first, second) = (signal.listen(), signal.clone().listen());
    signal.raise();
    let woken = [first, second, signal.listen()].map(|wait| wait.now_or_never().is_some());
    assert_eq!(woken, [true, true, false]);
}

#[test]
fn activity_is_taken_once_and_adds_up() {
    let (activity, source) = (Activity::default(), SourceName::new("pay").unwrap());
    activity.clone().count(&source, Happening::Accepted, 2);
    activity.count(&source, Happening::Dead, u64::MAX);
    let mut counts = Counts::default();
    activity.take_counts().into_values().for_each(|more| counts += more);
    assert!(activity.take_counts().is_empty());
    // Each is counted for its source, and for everything.
    assert_eq!((counts.accepted, counts.duplicate, counts.dead), (4, 0, u64::MAX));
}

#[test]
fn a_role_lasts_until_its_last_announcement_is_dropped() {
    let (activity, source) = (Activity::default(), SourceName::new("pay").unwrap());
    let [first, second] = [(); 2].map(|()| activity.announce(&source, Role::Worker));
    drop(first);
    assert_eq!(activity.roles(), [(source, Role::Worker)]);
    drop(second);
    assert_eq!(activity.roles(), []);
}

#[test]
fn by_default_a_store_takes_any_caller_writes_in_turn_and_counts_nothing() {
    struct Plain;

    #[async_trait]
    impl Store for Plain {
        async fn ping(&self) -> Result<(), StoreError> {
            Ok(())
        }
    }
    assert!(Plain.check_caller().is_ok() && !Plain.writes_in_parallel());
    assert!(Plain.activity().is_none() && !Plain.is_ephemeral());
}

#[test]
fn clocks_disagree_only_by_more_than_the_question_took() {
    use std::time::{Duration, UNIX_EPOCH};
    let judge = |seconds: [u64; 3]| {
        let [before, answer, after] = seconds.map(|it| UNIX_EPOCH + Duration::from_secs(it));
        webhook_core::store::Hazard::of_clocks(before, answer, after)
            .map(|it| (it.what, it.is_grave))
    };
    for agreeing in [[100, 100, 100], [100, 130, 160], [100, 96, 100], [100, 164, 160]] {
        assert_eq!(judge(agreeing), None);
    }
    let said =
        |gap: &str, is_grave| Some((format!("This host's clock is {gap} the store's"), is_grave));
    assert_eq!(judge([100, 111, 101]), said("10 s behind", false));
    assert_eq!(judge([100, 10, 101]), said("90 s ahead of", true));
}

#[test]
fn remains_print_no_payload() {
    let remains = webhook_core::Remains { envelope: None, payload: Some(b"card".as_slice()) };
    assert_eq!(format!("{remains:?}"), "Remains { envelope: None, payload_bytes: Some(4) }");
}
