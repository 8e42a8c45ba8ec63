use std::cmp::Reverse;
use std::collections::HashSet;

use async_trait::async_trait;
use webhook_core::store::{EndpointFilter, EndpointStore, Fenced, Page, StoreError, Token};
use webhook_core::{
    Credentials, Disabled, DisabledReason, Endpoint, EndpointId, EndpointSettings, Health, Tenant,
};

use crate::memory::MemoryStore;

fn passes(endpoint: &Endpoint, filter: &EndpointFilter) -> bool {
    filter.tenants.includes(&endpoint.tenant)
        && filter.id.as_ref().is_none_or(|id| *id == endpoint.id)
        && filter.enabled.is_none_or(|enabled| enabled == endpoint.health.is_enabled())
        && filter.failing.is_none_or(|failing| failing == endpoint.health.failing_since.is_some())
}

#[async_trait]
impl EndpointStore for MemoryStore {
    async fn create_endpoint(
        &self,
        id: &EndpointId,
        tenant: &Tenant,
        settings: &EndpointSettings,
        max_per_tenant: usize,
    ) -> Result<Option<Endpoint>, StoreError> {
        Ok(self.atomically(|state, now| {
            let outbox = &mut state.outbox;
            if let Some(known) = outbox.endpoints.get(id) {
                return (known.tenant == *tenant).then(|| known.clone());
            }
            if outbox.endpoints.values().filter(|e| e.tenant == *tenant).count() >= max_per_tenant {
                return None;
            }
            outbox.last_endpoint += 1;
            let endpoint = Endpoint::new(
                outbox.last_endpoint,
                id.clone(),
                tenant.clone(),
                settings.clone(),
                now,
            );
            outbox.endpoints.insert(id.clone(), endpoint.clone());
            Some(endpoint)
        }))
    }

    async fn list_endpoints(
        &self,
        filter: &EndpointFilter,
        page: Page,
    ) -> Result<Vec<Endpoint>, StoreError> {
        Ok(self.atomically(|state, _| {
            let all = state.outbox.endpoints.values();
            let mut found: Vec<_> =
                all.filter(|e| e.sequence < page.below() && passes(e, filter)).collect();
            found.sort_by_key(|endpoint| Reverse(endpoint.sequence));
            found.into_iter().take(page.limit()).cloned().collect()
        }))
    }

    async fn credential_prefixes(&self, length: u8) -> Result<Vec<Credentials>, StoreError> {
        Ok(self.atomically(|state, _| {
            let mut all = Vec::from_iter(state.outbox.endpoints.values());
            all.sort_by_key(|endpoint| Reverse(endpoint.sequence));
            let whole = all.iter().map(|endpoint| endpoint.settings.credentials.as_bytes());
            let prefixes = whole.map(|bytes| bytes.get(..length.into()).unwrap_or(bytes));
            let mut seen = HashSet::new();
            prefixes
                .filter(|&prefix| seen.insert(prefix))
                .map(|it| Credentials::from_stored(it.to_vec()))
                .collect()
        }))
    }

    async fn update_endpoint(
        &self,
        id: &EndpointId,
        expected: Token,
        settings: &EndpointSettings,
    ) -> Result<Fenced, StoreError> {
        Ok(self.atomically(|state, _| match state.outbox.endpoints.get_mut(id) {
            Some(endpoint) if endpoint.settings.revision == expected => {
                endpoint.settings = settings.clone();
                Fenced::Applied
            }
            Some(endpoint) if endpoint.settings.revision == settings.revision => Fenced::Applied,
            _ => Fenced::Lost,
        }))
    }

    async fn enable_endpoint(&self, id: &EndpointId) -> Result<(), StoreError> {
        self.atomically(|state, _| {
            if let Some(endpoint) = state.outbox.endpoints.get_mut(id) {
                endpoint.health = Health::default();
            }
        });
        Ok(())
    }

    async fn disable_endpoint(&self, id: &EndpointId) -> Result<(), StoreError> {
        self.atomically(|state, now| {
            if let Some(endpoint) = state.outbox.endpoints.get_mut(id) {
                endpoint.health.disabled.get_or_insert(Disabled::new(DisabledReason::Manual, now));
                state.outbox.skip_waiting(id, now);
            }
        });
        Ok(())
    }

    async fn delete_endpoint(&self, id: &EndpointId) -> Result<(), StoreError> {
        self.atomically(|state, now| {
            if state.outbox.endpoints.remove(id).is_some() {
                state.outbox.skip_waiting(id, now);
            }
        });
        Ok(())
    }
}
