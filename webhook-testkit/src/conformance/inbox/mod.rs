//! The cases for an [`Inbox`](webhook_core::store::Inbox).

mod accepting;
pub(super) mod calls;
mod crowds;
pub(super) mod histories;
mod leasing;
mod listing;
mod ordering;
mod races;
mod settling;
mod sources;

#[doc(hidden)]
#[macro_export]
macro_rules! __inbox_cases {
    ($then:ident $(, $argument:tt)*) => {
        $crate::$then! {
            $($argument),*;
            accepting:
                a_new_store_is_empty,
                the_signal_is_shared,
                empty_slices_get_empty_answers,
                a_new_event_is_due_at_once,
                a_duplicate_changes_nothing,
                a_repeated_request_changes_nothing,
                a_batch_is_answered_in_order,
                one_request_brings_many_events,
                only_the_key_makes_a_duplicate,
                every_field_is_kept,
                odd_text_is_kept,
                odd_payloads_are_kept,
                large_batches_work;
            crowds:
                no_event_is_stored_twice_in_a_chase,
                no_event_is_forgotten_among_many;
            histories:
                histories_match_the_model [ordering];
            leasing:
                only_the_named_sources_are_leased,
                the_limit_is_kept,
                the_byte_limit_is_kept,
                events_come_in_order_of_arrival,
                the_longest_due_comes_first,
                an_expired_lease_is_due_again,
                an_extension_counts_from_now,
                an_expired_lease_is_good_until_taken,
                a_repeat_gets_the_same_leases,
                a_repeat_that_holds_nothing_leases_anew,
                huge_durations_last,
                zero_durations_end;
            listing:
                pages_run_newest_first,
                pages_keep_their_bounds,
                tenants_see_only_their_own,
                every_field_of_a_filter_must_match,
                text_is_matched_exactly,
                states_are_listed_apart [ordering],
                since_includes_its_own_time;
            ordering:
                marks_are_kept_by_scope_and_kind [ordering],
                versions_are_judged_in_any_order [ordering],
                waiting_versions_run_one_at_a_time [ordering],
                one_call_keeps_an_objects_order [ordering],
                equal_versions_are_tied [ordering],
                a_retry_keeps_its_verdict_until_overtaken [ordering],
                the_mark_advances_at_lease [ordering],
                versions_are_kept_exactly [ordering],
                objects_are_independent [ordering],
                every_outcome_frees_the_object [ordering],
                an_expired_lease_keeps_its_object [ordering],
                only_its_holder_frees_an_object [ordering],
                an_event_past_a_limit_takes_nothing [ordering],
                a_backlog_on_one_object_delays_no_other [ordering];
            races:
                one_racer_stores_an_event,
                racing_repeats_all_succeed,
                crossed_batches_do_not_deadlock,
                each_event_goes_to_one_racer,
                a_late_worker_or_its_successor_wins,
                racers_never_share_an_object [ordering],
                dropped_calls_leave_the_store_usable [ordering];
            settling:
                each_outcome_is_recorded,
                only_unfinished_events_come_back,
                a_wait_counts_from_now,
                failures_add_up,
                a_repeated_settlement_changes_nothing,
                a_settled_lease_cannot_be_extended,
                a_lost_lease_changes_nothing,
                a_strange_lease_changes_nothing,
                leases_are_answered_in_order;
            sources:
                due_sources_are_found_and_counted,
                sources_are_served_in_order,
                a_paused_source_gives_nothing,
                live_events_go_before_replays,
                a_replay_keeps_its_place_in_its_object [ordering],
                a_source_keeps_its_rate_limit,
                racers_share_a_sources_rate_limit;
        }
    };
}

#[doc(hidden)]
pub use __inbox_cases as cases;

cases!(__conformance_exports);
