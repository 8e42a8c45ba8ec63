//! Each store that is wrong on purpose fails the suite, and for the right reason.

use std::panic::{AssertUnwindSafe, catch_unwind};

use webhook_testkit::conformance::{Rig, dedup, inbox, run, transactional};

use crate::flawed::Flaw::{self, *};
use crate::flawed::Flawed;

// The control: with no flaw the same store passes, so the failures below come from the flaws.
webhook_testkit::conformance!(
    without_a_flaw,
    async || Flawed::default(),
    [dedup, inbox, transactional]
);

#[track_caller]
fn fails(flaw: Flaw, case: impl AsyncFnOnce(Rig<Flawed>), reason: &str) -> String {
    let ending = catch_unwind(AssertUnwindSafe(|| run(async || Flawed::new(flaw), case)));
    let panic = ending.expect_err("the flawed store passed");
    let literal = panic.downcast_ref::<&str>().map(|text| text.to_string());
    let message = literal.unwrap_or_else(|| *panic.downcast().unwrap());
    assert!(message.contains(reason), "it failed for another reason: {message}");
    message
}

#[test]
fn check_then_insert_fails() {
    fails(CheckThenInsert, dedup::one_racer_claims_a_new_key, "one claim wins");
    fails(CheckThenInsert, inbox::one_racer_stores_an_event, "one request wins");
}

#[test]
fn no_token_check_fails() {
    fails(NoTokenCheck, dedup::an_expired_token_changes_nothing, "a stale token");
    fails(NoTokenCheck, dedup::histories_match_the_model, "a stale token");
    fails(NoTokenCheck, inbox::a_lost_lease_changes_nothing, "a stale token");
    fails(NoTokenCheck, inbox::histories_match_the_model, "in this history");
    fails(NoTokenCheck, transactional::a_lost_lease_commits_nothing, "a stale token");
}

#[test]
fn no_expiry_fails() {
    fails(NoExpiry, dedup::a_lease_ends, "the lease has ended");
    fails(NoExpiry, dedup::histories_match_the_model, "as the model does");
    fails(NoExpiry, inbox::an_expired_lease_is_due_again, "due next");
    fails(NoExpiry, inbox::histories_match_the_model, "as the model does");
}

#[test]
fn done_before_the_effect_fails() {
    let flaw = DoneBeforeTheEffect;
    fails(flaw, dedup::a_key_is_free_then_held_then_done, "InFlight");
    fails(flaw, transactional::nothing_shows_before_the_commit, "before the commit");
    fails(flaw, transactional::failed_work_is_rolled_back, "the lease is as it was");
    fails(flaw, transactional::panicking_work_is_rolled_back, "the lease is as it was");
    fails(flaw, transactional::dropped_work_is_rolled_back, "the lease is as it was");
    fails(flaw, transactional::histories_match_the_model, "in this history");
}

#[test]
fn an_effect_that_outlives_its_lease_fails() {
    fails(EffectBeforeTheFence, transactional::one_racer_commits, "(1, 32)");
    fails(EffectBeforeTheFence, transactional::histories_match_the_model, "an effect appears once");
}

#[test]
fn ignoring_objects_fails() {
    fails(NoObjects, inbox::objects_are_independent, "Unordered");
    fails(NoObjects, inbox::a_backlog_on_one_object_delays_no_other, "due next");
    fails(NoObjects, inbox::histories_match_the_model, "in this history");
}

#[test]
fn a_failing_history_is_shrunk() {
    fails(NoRepeats, inbox::a_repeat_gets_the_same_leases, "late");
    let message = fails(NoRepeats, inbox::histories_match_the_model, "a repeat gets the same");
    let steps: Vec<_> = message.lines().filter(|line| line.contains("Step {")).collect();
    let [deliver, lease] = steps[..] else { panic!("not the shortest history: {message}") };
    assert!(deliver.contains("Deliver") && lease.contains("loses_reply: true"), "{message}");
}
