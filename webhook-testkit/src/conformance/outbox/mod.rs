//! The cases for an [`Outbox`](webhook_core::store::Outbox) and its endpoints.

pub(super) mod calls;
mod endpoints;
mod finding;
mod histories;
mod leasing;
mod listing;
mod notices;
mod pacing;
mod policy;
mod publishing;
mod races;
mod replaying;
mod resending;
mod sent;
mod settling;

#[doc(hidden)]
#[macro_export]
macro_rules! __outbox_cases {
    ($then:ident $(, $argument:tt)*) => {
        $crate::$then! {
            $($argument),*;
            endpoints:
                an_endpoint_is_kept_as_given,
                credential_prefixes_are_distinct,
                the_tenant_limit_is_kept,
                a_repeated_creation_changes_nothing,
                an_update_needs_the_revision,
                an_unknown_endpoint_is_left_alone,
                disabling_skips_what_waits,
                disabling_twice_keeps_the_reason,
                enabling_resets_the_health,
                deleting_keeps_the_history;
            finding:
                due_deliveries_are_counted,
                tenants_take_turns,
                a_crowded_tenant_hides_no_other,
                endpoints_take_turns,
                standings_are_listed_apart,
                many_endpoints_are_all_found;
            histories:
                histories_match_the_model;
            leasing:
                quotas_are_kept,
                the_byte_limit_is_kept,
                the_longest_due_comes_first,
                a_lease_has_the_current_endpoint,
                a_crash_costs_no_attempt,
                an_extension_counts_from_now,
                an_expired_lease_is_good_until_taken,
                leasing_skips_what_is_not_admitted,
                a_repeat_gets_the_same_leases,
                a_repeat_that_holds_nothing_leases_anew,
                huge_and_zero_durations_work;
            listing:
                endpoint_pages_neither_repeat_nor_skip,
                endpoints_are_filtered,
                delivery_pages_neither_repeat_nor_skip,
                deliveries_are_filtered;
            pacing:
                an_endpoint_keeps_its_rate_limit,
                racers_share_an_endpoints_rate_limit,
                a_head_holds_up_its_line,
                a_crashed_head_is_repeated_first,
                a_test_event_passes_the_line,
                replays_join_the_end_of_the_line,
                a_replay_keeps_a_postponed_head_first,
                a_replay_is_in_order_while_it_runs,
                enabling_sends_nothing_of_a_long_line,
                the_order_can_be_switched_on_and_off,
                racers_keep_an_endpoints_order,
                a_long_line_is_skipped_in_parts;
            policy:
                the_default_schedule_is_walked,
                the_tenth_failure_disables,
                the_notice_is_an_inbox_event,
                a_delivered_event_resets_the_count,
                a_batch_counts_in_order,
                automatic_disabling_skips_what_waits,
                a_test_event_never_counts;
            publishing:
                an_events_details_are_kept,
                a_new_outbox_is_empty,
                deliveries_start_as_the_core_says,
                an_id_belongs_to_one_type,
                the_signal_is_shared,
                a_new_delivery_is_due_at_once,
                only_subscribers_get_an_event,
                an_event_stays_within_its_tenant,
                only_to_overrides_subscriptions,
                a_disabled_endpoint_skips_new_events,
                a_duplicate_changes_nothing,
                a_repeated_publication_changes_nothing,
                a_batch_is_answered_in_order,
                every_attempt_carries_the_same_bytes,
                large_batches_work;
            races:
                racers_keep_the_tenant_limit,
                one_racer_updates_an_endpoint,
                one_racer_publishes_an_event,
                a_call_is_one_transaction,
                each_delivery_goes_to_one_racer,
                a_late_dispatcher_or_its_successor_wins,
                racing_failures_file_one_notice,
                disabling_during_publishing_loses_nothing,
                racing_replays_take_each_delivery_once,
                racing_dispatchers_strand_nothing,
                dropped_calls_leave_the_store_usable;
            replaying:
                a_replay_continues_the_attempt_numbers,
                a_replay_takes_only_what_it_should,
                a_replay_needs_an_enabled_endpoint,
                a_replay_leaves_what_is_older,
                a_long_backlog_is_replayed_whole;
            resending:
                a_failed_resend_changes_nothing,
                a_resend_that_succeeds_delivers,
                a_resend_passes_the_line_and_a_disabling,
                resends_are_bounded_and_stay_within_their_tenant,
                a_hurried_attempt_costs_no_step;
            sent:
                events_are_filtered_and_paged,
                an_attempts_details_are_kept,
                a_page_of_deliveries_is_bounded_in_bytes,
                an_endpoint_has_figures,
                a_uid_is_unique_in_its_tenant,
                a_list_counts_the_attempts_that_it_leaves_out;
            notices:
                an_outage_makes_a_few_notices;
            settling:
                each_outcome_is_recorded,
                every_attempt_is_kept,
                postponing_charges_nothing,
                a_repeated_settlement_changes_nothing,
                a_lost_lease_changes_nothing,
                a_late_repeat_undoes_nothing,
                leases_are_answered_in_order,
                running_deliveries_end_when_settled;
        }
    };
}

#[doc(hidden)]
pub use __outbox_cases as cases;

cases!(__conformance_exports);
