//! Which notices anyone has asked for. The store remembers that, since the process that makes a
//! notice need not be the one that handles it.

use std::time::Duration;

use webhook_core::NoticeKind;
use webhook_core::store::{RecordChange, Records, StoreError};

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

/// In doubt all count as wanted: a spare notice is ignored, but a missing one cannot be made later.
pub(crate) async fn possibly_wanted(store: &dyn Records) -> Vec<NoticeKind> {
    wanted(store).await.unwrap_or_else(|_| NoticeKind::ALL.into())
}
