//! Merges what this process has seen of its sources into their stored health.

use std::collections::BTreeMap;
use std::time::Duration;

use webhook_core::store::{Activity, RecordChange, Records, StoreError};
use webhook_core::{SourceHealth, SourceName};

use crate::source_report::HEALTH;

/// How long a source is remembered after its last request or attempt.
const HEALTH_LASTS: Duration = Duration::from_hours(400 * 24);

/// How often a round starts again after other processes have changed a record first.
const TRIES: usize = 8;
const RECORDS_PER_WRITE: usize = 200;

#[derive(Default)]
pub(super) struct Bulletin {
    /// Each record's value when it was last seen, which the next change expects.
    seen: BTreeMap<String, String>,
    /// What is being saved. It is kept here so that a round which is dropped loses nothing.
    news: BTreeMap<SourceName, SourceHealth>,
}

impl Bulletin {
    pub(super) async fn save(
        &mut self,
        store: &dyn Records,
        activity: &Activity,
    ) -> Result<(), StoreError> {
        for (source, news) in activity.take_health() {
            self.news.entry(source).or_default().merge(news);
        }
        let saved = self.merge_news(store).await;
        // What is left goes back, where this process's own pages see it while the store is full.
        for (source, news) in std::mem::take(&mut self.news) {
            activity.note(&source, |health, _| health.merge(news));
        }
        saved
    }

    async fn merge_news(&mut self, store: &dyn Records) -> Result<(), StoreError> {
        for _ in 0..TRIES {
            for sources in Vec::from_iter(self.news.keys().cloned()).chunks(RECORDS_PER_WRITE) {
                let changes = Vec::from_iter(sources.iter().map(|source| self.merged(source)));
                for (source, is_made) in sources.iter().zip(self.make(store, &changes).await?) {
                    if is_made {
                        self.news.remove(source);
                    }
                }
            }
        }
        Ok(())
    }

    fn merged(&self, source: &SourceName) -> RecordChange {
        let name = format!("{HEALTH}{source}");
        let seen = self.seen.get(&name);
        let stored = seen.and_then(|json| serde_json::from_str(json).ok());
        let mut health: SourceHealth = stored.unwrap_or_default();
        health.merge(self.news.get(source).cloned().unwrap_or_default());
        let value = serde_json::to_string(&health).ok();
        RecordChange::new(&name, seen.map(String::as_str), value.as_deref()).lasting(HEALTH_LASTS)
    }

    /// Answers whether each record now has its new value.
    async fn make(
        &mut self,
        store: &dyn Records,
        changes: &[RecordChange],
    ) -> Result<Vec<bool>, StoreError> {
        let remember = |(change, standing): (&RecordChange, Option<String>)| {
            self.seen.remove(&change.name);
            self.seen.extend(standing.clone().map(|value| (change.name.clone(), value)));
            standing == change.value
        };
        Ok(changes.iter().zip(store.change_records(changes).await?).map(remember).collect())
    }
}
