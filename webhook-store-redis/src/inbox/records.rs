//! Expiring records, in the first partition.

use std::collections::BTreeMap;

use async_trait::async_trait;
use webhook_core::Tenant;
use webhook_core::store::{RecordChange, RecordPage, Records, StoreError};
use webhook_core::time::micros;

use super::Partitions;
use super::layout::{FIRST, named};
use super::scripts::{CHANGE_RECORDS, READ_RECORDS, REMOVE_RECORDS, STEPS};
use crate::RedisStore;

#[async_trait]
impl Records for RedisStore {
    async fn records(&self, prefix: &str) -> Result<BTreeMap<String, String>, StoreError> {
        let (from, to) = (format!("[n{prefix}"), format!("(n{prefix}\x7f"));
        Ok(self
            .inbox
            .read_records("ZRANGEBYLEX", from, to, usize::MAX)
            .await?
            .into_iter()
            .collect())
    }

    async fn records_page(&self, page: &RecordPage) -> Result<Vec<(String, String)>, StoreError> {
        let (above, below) = page.bounds();
        let (above, below) = (format!("(n{above}"), format!("(n{below}"));
        match page.is_descending {
            true => self.inbox.read_records("ZREVRANGEBYLEX", below, above, page.limit).await,
            false => self.inbox.read_records("ZRANGEBYLEX", above, below, page.limit).await,
        }
    }

    async fn change_records(
        &self,
        changes: &[RecordChange],
    ) -> Result<Vec<Option<String>>, StoreError> {
        let optional =
            |text: &Option<String>| text.as_ref().map_or(String::new(), |it| format!("={it}"));
        let mut standing = Vec::new();
        for some in changes.chunks(STEPS) {
            let mut call = self.inbox.call(&CHANGE_RECORDS, FIRST);
            for RecordChange { name, expected, value, lifetime, tenant } in some {
                call.arg(name).arg(optional(expected)).arg(optional(value));
                call.arg(micros(*lifetime)).arg(owner(tenant.as_ref()));
            }
            standing.extend(self.inbox.ask::<Vec<Option<String>>>(call).await?);
        }
        Ok(standing)
    }
}

impl Partitions {
    async fn read_records(
        &self,
        command: &str,
        mut from: String,
        to: String,
        limit: usize,
    ) -> Result<Vec<(String, String)>, StoreError> {
        let mut found = Vec::new();
        while let window @ 1.. = STEPS.min(limit - found.len()) {
            let call = self.call(&READ_RECORDS, FIRST).with((command, &from, &to, window));
            let rows: Vec<(String, Option<String>)> = self.ask(call).await?;
            let next = rows.get(window - 1).map(|(name, _)| format!("(n{name}"));
            found.extend(rows.into_iter().filter_map(|(name, value)| Some((name, value?))));
            let Some(next) = next else { break };
            from = next;
        }
        Ok(found)
    }

    /// Removes some of this tenant's records, or else some that have expired.
    pub(super) async fn remove_records(
        &self,
        tenant: Option<&Tenant>,
        limit: usize,
    ) -> Result<u64, StoreError> {
        self.ask(self.call(&REMOVE_RECORDS, FIRST).with((owner(tenant), limit.min(STEPS)))).await
    }

    pub(crate) async fn may_have_record(&self, name: &str) -> Result<bool, StoreError> {
        let [_, data, _] = self.layout.keys(FIRST);
        self.glance(data, format!("n{name}").as_bytes()).await
    }
}

fn owner(tenant: Option<&Tenant>) -> Vec<u8> {
    tenant.map(|tenant| named("", tenant.as_str())).unwrap_or_default()
}
