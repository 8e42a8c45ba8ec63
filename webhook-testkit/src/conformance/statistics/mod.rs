//! The cases for the figures of an [`Inbox`]. Some need the `outbox` role too.

mod summary;
mod tallies;

use std::time::{Duration, SystemTime};

use webhook_core::store::{Inbox, Subject, Summary, Tally, Token};

use super::{Fixture, Rig};

#[doc(hidden)]
#[macro_export]
macro_rules! __statistics_cases {
    ($then:ident $(, $argument:tt)*) => {
        $crate::$then! {
            $($argument),*;
            summary:
                backlogs_are_counted [outbox],
                a_backlog_is_as_old_as_its_oldest [outbox],
                a_replay_starts_the_wait_again [outbox],
                each_source_is_counted_apart [outbox],
                endpoints_are_counted_by_health [outbox];
            tallies:
                the_activity_is_shared,
                a_tally_replaces_its_writers_own,
                periods_count_from_since,
                subjects_are_kept_apart,
                racing_writers_add_up;
        }
    };
}

#[doc(hidden)]
pub use __statistics_cases as cases;

cases!(__conformance_exports);

/// A tally whose counts all differ, so that none can be taken for another.
pub(super) fn tally(start: SystemTime, size: u64) -> Tally {
    Tally::new(start, [1, 2, 3, 4, 5, 6, 7, 8].map(|n| n * size).into())
}

impl<F: Fixture<Store: Inbox>> Rig<F> {
    pub(super) async fn summary(&self, up_to: u64) -> Summary {
        self.store().summary(up_to).await.expect("summary")
    }

    pub(super) async fn save(&self, writer: Token, tallies: &[Tally]) {
        self.store().save_tallies(writer, tallies).await.expect("save_tallies");
    }

    pub(super) async fn tallies(&self, since: SystemTime, width: Duration) -> Vec<Tally> {
        self.store()
            .read_tallies(Some(&Subject::Everything), since, width)
            .await
            .expect("read_tallies")
    }
}
