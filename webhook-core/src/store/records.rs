use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;

use super::{Store, StoreError};
use crate::Tenant;
use crate::time::LONGEST_WAIT;

/// Named texts that expire: sessions, the answers behind idempotency keys, and what the processes
/// that share a store tell each other. An expired record counts as absent.
#[async_trait]
pub trait Records: Store {
    /// The values of the names that start with `prefix`. The cost grows only with their number.
    async fn records(&self, prefix: &str) -> Result<BTreeMap<String, String>, StoreError>;

    /// One page of names and values, in the order of their names. Override it to make the cost grow
    /// only with the limit.
    async fn records_page(&self, page: &RecordPage) -> Result<Vec<(String, String)>, StoreError> {
        let ((above, below), mut all) = (page.bounds(), self.records(&page.prefix).await?);
        all.retain(|name, _| above < *name && *name < below);
        Ok(match page.is_descending {
            true => all.into_iter().rev().take(page.limit).collect(),
            false => all.into_iter().take(page.limit).collect(),
        })
    }

    /// Makes each change whose record still has the expected value. Either way it answers, in
    /// order, with the value that stands afterwards. No name appears twice in a call.
    async fn change_records(
        &self,
        changes: &[RecordChange],
    ) -> Result<Vec<Option<String>>, StoreError>;
}

/// A slice of the records whose names start with a prefix and go on after it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RecordPage {
    /// How the names start.
    pub prefix: String,
    /// The name with that prefix at which the page before ended. It need not exist.
    pub past: Option<String>,
    /// Whether the highest name comes first.
    pub is_descending: bool,
    /// The most records to answer with.
    pub limit: usize,
}

impl RecordPage {
    /// The names on the page lie strictly between these two. Names are ASCII, so every one with the
    /// prefix sorts before the prefix and the last ASCII character.
    pub fn bounds(&self) -> (String, String) {
        let (above, below) = (self.prefix.clone(), format!("{}\x7f", self.prefix));
        match self.past.clone() {
            None => (above, below),
            Some(past) if self.is_descending => (above, past.min(below)),
            Some(past) => (past.max(above), below),
        }
    }
}

/// Puts, replaces or removes one record, provided that it is as expected.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct RecordChange {
    /// The record's name, in ASCII.
    pub name: String,
    /// The value that it must have, or `None` if it must be absent.
    pub expected: Option<String>,
    /// Its new value, or `None` to remove it.
    pub value: Option<String>,
    /// How long from now the new value lasts.
    pub lifetime: Duration,
    /// The tenant whose [erasure](super::Erasure::Tenant) removes the new value.
    pub tenant: Option<Tenant>,
}

impl RecordChange {
    /// A change to a value that lasts for good, and is no tenant's.
    pub fn new(name: &str, expected: Option<&str>, value: Option<&str>) -> Self {
        let (expected, value) = (expected.map(str::to_owned), value.map(str::to_owned));
        Self { name: name.to_owned(), expected, value, lifetime: LONGEST_WAIT, tenant: None }
    }

    /// Lets the new value expire.
    pub fn lasting(self, lifetime: Duration) -> Self {
        Self { lifetime, ..self }
    }

    /// Makes this change alone, and answers with the value that stands afterwards.
    pub async fn make(self, store: &(impl Records + ?Sized)) -> Result<Option<String>, StoreError> {
        Ok(store.change_records(&[self]).await?.pop().flatten())
    }
}
