//! Which notices anyone has asked for. The store remembers that, since the process that makes a
//! notice need not be the one that handles it.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use tokio::time::Instant;
use webhook_core::store::{RecordChange, Records, StoreError, StoreErrorKind};
use webhook_core::{Arrival, Event, EventDead, NoticeKind, SourceName};

use crate::backoff::pause_after;
use crate::lock;

const PREFIX: &str = "notice/";
const PAUSE: Duration = Duration::from_secs(1);

fn name_of(kind: NoticeKind) -> String {
    format!("{PREFIX}{}", kind.as_str())
}

pub(crate) async fn ask_for(store: &dyn Records, kinds: &[NoticeKind]) -> Result<(), StoreError> {
    if kinds.is_empty() {
        return Ok(());
    }
    let changes = kinds.iter().map(|&kind| RecordChange::new(&name_of(kind), None, Some("wanted")));
    store.change_records(&Vec::from_iter(changes)).await.map(drop)
}

pub(crate) async fn keep_asking_for(store: &dyn Records, kinds: &[NoticeKind]) {
    while let Err(error) = ask_for(store, kinds).await {
        tracing::debug!(%error, "cannot ask for notices yet");
        tokio::time::sleep(PAUSE).await;
    }
}

pub(crate) async fn wanted(store: &dyn Records) -> Result<Vec<NoticeKind>, StoreError> {
    let records = store.records(PREFIX).await?;
    Ok(NoticeKind::ALL.into_iter().filter(|&kind| records.contains_key(&name_of(kind))).collect())
}

/// Waits out an outage of the store, as the settlement that follows would have to. A guess would
/// either lose a notice or make one that nobody handles.
pub(crate) async fn surely_wanted(store: &dyn Records) -> Vec<NoticeKind> {
    for failures in 1.. {
        match wanted(store).await {
            Ok(kinds) => return kinds,
            Err(error) if error.kind() == StoreErrorKind::Misconfigured => break,
            Err(_) => tokio::time::sleep(pause_after(failures)).await,
        }
    }
    Vec::new()
}

/// How often something has happened to each subject in the present hour, so that an outage makes
/// only a few notices.
pub(crate) struct HourlyCounts<K>(Mutex<(Instant, BTreeMap<K, u32>)>);

impl<K> Default for HourlyCounts<K> {
    fn default() -> Self {
        Self(Mutex::new((Instant::now(), BTreeMap::new())))
    }
}

impl<K: Ord> HourlyCounts<K> {
    /// Counts one more, and answers with the count.
    pub(crate) fn count(&self, subject: K) -> u32 {
        let (began, counts) = &mut *lock(&self.0);
        if began.elapsed() >= Duration::from_hours(1) {
            (*began, *counts) = (Instant::now(), BTreeMap::new());
        }
        *counts.entry(subject).and_modify(|count| *count = count.saturating_add(1)).or_insert(1)
    }
}

/// The notice of a dead event, if that is wanted and its source has had few this hour.
pub(crate) async fn of_dead_event(
    store: &dyn Records,
    counts: &HourlyCounts<SourceName>,
    dead: &Event,
) -> Option<Arrival> {
    let source = &dead.envelope().source;
    // A notice that dies would otherwise leave another, without end.
    let is_told = source.without_route().as_str() != SourceName::NOTICES
        && surely_wanted(store).await.contains(&NoticeKind::EventDead)
        && counts.count(source.clone()) <= NoticeKind::MOST_IN_AN_OUTAGE;
    is_told.then(|| EventDead::notice(dead))?
}
