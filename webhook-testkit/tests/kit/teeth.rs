//! Each store that is wrong on purpose fails the suite, and for the right reason.

use std::panic::{AssertUnwindSafe, catch_unwind};

use webhook_testkit::conformance::{
    Rig, dedup, history, inbox, outbox, retention, run, statistics, transactional,
    transactional_outbox,
};

use crate::flawed::Flaw::{self, *};
use crate::flawed::Flawed;

#[track_caller]
fn fails(flaw: Flaw, case: impl AsyncFnOnce(Rig<Flawed>) + Copy, reason: &str) -> String {
    // The control: with no flaw the same store passes, so the failure comes from the flaw.
    run(async || Flawed::default(), case);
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
    fails(CheckThenInsert, outbox::one_racer_publishes_an_event, "one publisher wins");
    fails(CheckThenInsert, outbox::racers_keep_the_tenant_limit, "the limit holds in a race");
}

#[test]
fn check_then_insert_fails_with_no_wait_between_them() {
    fails(CheckThenInsertAtOnce, dedup::no_key_is_claimed_twice_in_a_chase, "one claim wins");
    fails(CheckThenInsertAtOnce, inbox::no_event_is_stored_twice_in_a_chase, "one request wins");
}

#[test]
fn forgetting_all_past_a_thousand_keys_fails() {
    fails(KeepsAThousandKeys, dedup::no_key_is_forgotten_among_many, "no key is forgotten");
    fails(KeepsAThousandKeys, inbox::no_event_is_forgotten_among_many, "no event is forgotten");
}

#[test]
fn no_token_check_fails() {
    fails(NoTokenCheck, dedup::an_expired_token_changes_nothing, "a stale token");
    fails(NoTokenCheck, dedup::histories_match_the_model, "a stale token");
    fails(NoTokenCheck, inbox::a_lost_lease_changes_nothing, "a stale token");
    fails(NoTokenCheck, inbox::histories_match_the_model, "in this history");
    fails(NoTokenCheck, transactional::a_lost_lease_commits_nothing, "a stale token");
    fails(NoTokenCheck, outbox::a_lost_lease_changes_nothing, "a stale token");
    fails(NoTokenCheck, outbox::histories_match_the_model, "in this history");
}

#[test]
fn no_expiry_fails() {
    fails(NoExpiry, dedup::a_lease_ends, "the lease has ended");
    fails(NoExpiry, dedup::histories_match_the_model, "as the model does");
    fails(NoExpiry, inbox::an_expired_lease_is_due_again, "due next");
    fails(NoExpiry, inbox::histories_match_the_model, "as the model does");
    fails(NoExpiry, outbox::a_crash_costs_no_attempt, "due next");
    fails(NoExpiry, outbox::histories_match_the_model, "as the model does");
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
    fails(NoObjects, inbox::a_backlog_on_one_object_delays_no_other, "1200");
    fails(NoObjects, inbox::histories_match_the_model, "in this history");
}

#[test]
fn forgetting_a_lost_reply_fails() {
    fails(NoRepeats, outbox::a_repeat_gets_the_same_leases, "a repeat gets the same");
    fails(NoRepeats, outbox::histories_match_the_model, "a repeat gets the same");
    fails(NoticeOnEveryRepeat, outbox::the_tenth_failure_disables, "exactly one notice");
    fails(NoticeOnEveryRepeat, outbox::racing_failures_file_one_notice, "one notice for each");
    fails(NoticeOnEveryRepeat, outbox::histories_match_the_model, "has one notice");
    fails(RepeatedTalliesAddUp, statistics::a_tally_replaces_its_writers_own, "a tally replaces");
}

#[test]
fn straying_from_the_policy_fails() {
    fails(ShortWaits, outbox::the_default_schedule_is_walked, "due after");
    fails(DisablesLate, outbox::the_tenth_failure_disables, "the count");
    fails(DisablesLate, outbox::histories_match_the_model, "as the model does");
    fails(TestEventsCount, outbox::a_test_event_never_counts, "a test event never counts");
    fails(ReplayKeepsTheStep, outbox::a_replay_continues_the_attempt_numbers, "schedule again");
    fails(ReplayKeepsTheStep, outbox::histories_match_the_model, "as the model does");
}

#[test]
fn mixing_tenants_fails() {
    fails(NoTenants, outbox::endpoints_are_filtered, "tenants: One");
    fails(NoTenants, outbox::deliveries_are_filtered, "tenants: One");
    fails(NoTenants, history::a_payload_is_its_tenants_alone, "Acme");
    fails(NoTenants, history::counts_and_replays_follow_the_filter, "tenants: One");
}

#[test]
fn a_cursor_that_repeats_a_row_fails() {
    fails(InclusiveCursor, outbox::delivery_pages_neither_repeat_nor_skip, "neither repeat");
    fails(InclusiveCursor, history::pages_neither_repeat_nor_skip, "neither repeat");
}

#[test]
fn publishing_beside_the_transaction_fails() {
    let flaw = PublishesBesideTheTransaction;
    fails(flaw, transactional_outbox::deliveries_commit_with_the_handler, "before the commit");
    fails(flaw, transactional_outbox::a_rollback_publishes_nothing, "publishes nothing");
}

#[test]
fn removing_too_much_fails() {
    fails(KeysGoWithPayloads, retention::a_duplicate_outlasts_its_payload, "still a duplicate");
    fails(PrunesUnfinishedWork, retention::unfinished_work_is_never_pruned, "unfinished work");
    fails(ErasureTakesTheKey, retention::a_received_event_is_erased, "still a duplicate");
    fails(ErasureTakesTheKey, retention::a_published_event_is_erased, "still a duplicate");
}

#[test]
fn a_failing_history_is_shrunk() {
    fails(NoRepeats, inbox::a_repeat_gets_the_same_leases, "late");
    let message = fails(NoRepeats, inbox::histories_match_the_model, "a repeat gets the same");
    let steps: Vec<_> = message.lines().filter(|line| line.contains("Step {")).collect();
    let [deliver, lease] = steps[..] else { panic!("not the shortest history: {message}") };
    assert!(deliver.contains("Deliver") && lease.contains("loses_reply: true"), "{message}");
}
