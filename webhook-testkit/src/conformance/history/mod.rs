//! The cases for the history of an [`Inbox`].

mod follow_ups;
mod reading;
mod replaying;
mod retrying;

use webhook_core::store::{Inbox, InboxFilter, Tenants};
use webhook_core::{Bytes, Key};

use super::{Fixture, Rig};

#[doc(hidden)]
#[macro_export]
macro_rules! __history_cases {
    ($then:ident $(, $argument:tt)*) => {
        $crate::$then! {
            $($argument),*;
            follow_ups:
                follow_ups_exist_only_if_the_settlement_counts,
                a_route_has_its_own_order_and_waits_for_its_source [ordering],
                an_ignored_event_can_be_replayed,
                a_postponement_leaves_the_schedule_as_it_is;
            reading:
                a_payload_is_kept_in_every_state,
                a_payload_is_its_tenants_alone,
                a_count_stops_at_its_bound,
                pages_neither_repeat_nor_skip;
            replaying:
                only_dead_events_are_replayed_unless_a_state_is_named,
                only_dead_events_are_dismissed,
                a_replay_restarts_the_steps_alone,
                replayed_events_run_oldest_first,
                a_replay_is_judged_afresh [ordering],
                a_late_repeat_undoes_no_replay,
                counts_and_replays_follow_the_filter,
                a_long_replay_takes_each_event_once,
                racing_replays_take_each_event_once;
            retrying:
                a_retry_now_costs_no_step,
                racing_retries_give_one_extra_attempt,
                an_action_takes_only_what_was_settled_by_its_time,
                a_filter_ends_before_until,
                an_entry_tells_when_it_runs_or_finished [ordering];
        }
    };
}

#[doc(hidden)]
pub use __history_cases as cases;

cases!(__conformance_exports);

impl<F: Fixture<Store: Inbox>> Rig<F> {
    pub(super) async fn payload(&self, key: Key) -> Option<Bytes> {
        self.store().event_payload(&Tenants::All, key).await.expect("event_payload")
    }

    pub(super) async fn count(&self, filter: &InboxFilter, up_to: u64) -> u64 {
        self.store().count_events(filter, up_to).await.expect("count_events")
    }

    pub(super) async fn dismiss(&self, filter: &InboxFilter) -> u64 {
        self.store().dismiss_events(filter).await.expect("dismiss_events")
    }

    pub(super) async fn replay(&self, filter: &InboxFilter) -> u64 {
        self.store().replay_events(filter).await.expect("replay_events")
    }
}
