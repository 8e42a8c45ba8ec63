//! The notices of one source's dead events, of which an outage makes only a few.

use std::sync::Mutex;
use std::time::Duration;

use tokio::time::Instant;
use webhook_core::store::Records;
use webhook_core::{Arrival, Event, EventDead, NoticeKind, SourceName};

use crate::{lock, notices};

const PERIOD: Duration = Duration::from_hours(1);

/// When the present period began, and how many notices it has had.
#[derive(Default)]
pub(super) struct DeadNotices(Mutex<Option<(Instant, u32)>>);

impl DeadNotices {
    pub(super) async fn notice(&self, store: &dyn Records, dead: &Event) -> Option<Arrival> {
        // A notice that dies would otherwise leave another, without end.
        let is_notice = dead.envelope().source.without_route().as_str() == SourceName::NOTICES;
        if is_notice || !notices::possibly_wanted(store).await.contains(&NoticeKind::EventDead) {
            return None;
        }
        let mut period = lock(&self.0);
        period.take_if(|(began, _)| began.elapsed() >= PERIOD);
        let (_, count) = period.get_or_insert((Instant::now(), 0));
        *count = count.saturating_add(1);
        (*count <= NoticeKind::MOST_IN_AN_OUTAGE).then(|| EventDead::notice(dead))?
    }
}
