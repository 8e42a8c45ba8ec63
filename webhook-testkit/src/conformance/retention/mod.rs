//! The cases for [`Retention`]. It covers the records of the other roles, so they need those too.

mod copies;
mod erasing;
mod pruning;
mod races;
mod received;
mod records;
mod sent;

use std::time::Duration;

use webhook_core::EventId;
use webhook_core::store::{DedupStore, Erasure, Expired, Inbox, Outbox, Retention};

use super::inbox::calls::{SOURCE, event, source};
use super::outbox::calls::tenant;
use super::{Fixture, Rig};

#[doc(hidden)]
#[macro_export]
macro_rules! __retention_cases {
    ($then:ident $(, $argument:tt)*) => {
        $crate::$then! {
            $($argument),*;
            records:
                a_record_changes_only_as_expected,
                a_record_lasts_for_its_lifetime,
                records_are_paged_both_ways,
                a_tenants_records_are_erased;
            received:
                only_finished_events_age,
                a_tenants_many_events_are_erased,
                racers_prune_or_replay_each_event_once,
                the_inbox_is_counted;
            sent:
                a_payload_or_a_response_is_erased_alone [outbox],
                a_resend_and_channels_go_with_their_event [outbox];
            copies:
                the_two_modes_know_each_others_events,
                a_kept_key_outlasts_its_event,
                a_former_key_finds_only_old_copies,
                a_proof_carries_one_event;
            erasing:
                an_erased_tenant_starts_its_versions_again [ordering],
                a_received_event_is_erased,
                an_event_is_erased_with_its_follow_ups,
                pruned_payloads_hide_no_follow_up_from_erasure,
                erasing_frees_the_object [ordering],
                a_published_event_is_erased [outbox],
                an_erasure_stays_within_its_tenant [outbox],
                a_tenant_is_erased [outbox],
                an_erased_head_frees_its_line [outbox],
                a_large_tenant_is_erased_whole [outbox],
                erased_keys_stay_until_they_are_pruned [outbox];
            pruning:
                payloads_go_before_their_events,
                a_duplicate_outlasts_its_payload,
                a_dead_event_stays_until_someone_removes_it,
                a_sequence_is_never_used_again,
                a_mark_outlasts_its_events [ordering],
                ages_count_from_the_finish [outbox],
                unfinished_work_is_never_pruned [outbox],
                only_the_named_source_is_pruned,
                an_event_waits_for_all_its_deliveries [outbox],
                every_way_of_finishing_is_pruned [outbox],
                kept_records_hide_no_others [outbox],
                only_ended_claims_are_pruned,
                only_old_tallies_are_pruned;
            races:
                racing_pruners_share_the_work [outbox],
                a_replay_or_the_pruner_wins [outbox],
                deliveries_that_finish_at_once_are_pruned [outbox],
                a_settlement_undoes_no_erasure [outbox];
        }
    };
}

#[doc(hidden)]
pub use __retention_cases as cases;

cases!(__conformance_exports);

/// A store with every kind of record, and their retention. Every such store has this trait.
pub trait FullStore: Retention + DedupStore + Outbox {}

impl<S: Retention + DedupStore + Outbox> FullStore for S {}

/// A store with the records of receiving, and their retention. Every such store has this trait.
pub trait ReceivingStore: Retention + DedupStore + Inbox {}

impl<S: Retention + DedupStore + Inbox> ReceivingStore for S {}

fn payloads(age: Duration) -> Expired {
    Expired::Payloads { source: source(SOURCE), age }
}

fn events(age: Duration) -> Expired {
    Expired::Events { source: source(SOURCE), age, keeps_keys: false }
}

fn published(age: Duration) -> Expired {
    Expired::Published { age }
}

fn one_received(id: impl ToString) -> Erasure {
    Erasure::Received(tenant(""), event(id).event().key())
}

fn one_published(id: impl ToString) -> Erasure {
    Erasure::Published(tenant(""), EventId::from_stored(&id.to_string()))
}

impl<F: Fixture<Store: Retention>> Rig<F> {
    async fn prune(&self, expired: &Expired, limit: usize) -> u64 {
        let pruned = self.store().prune(expired, limit).await.expect("prune");
        assert!(pruned <= limit as u64, "{pruned} records were pruned, past the limit of {limit}");
        pruned
    }

    /// Prunes in small batches until none is left, and answers how many that made.
    async fn prune_all(&self, expired: Expired) -> u64 {
        let mut total = 0;
        while let pruned @ 1.. = self.prune(&expired, 2).await {
            total += pruned;
            assert!(total < 1000, "pruning never ends");
        }
        total
    }

    async fn erase(&self, erasure: Erasure) -> u64 {
        self.store().erase(&erasure).await.expect("erase")
    }
}
