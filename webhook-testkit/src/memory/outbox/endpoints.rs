use std::cmp::Reverse;
use std::collections::HashSet;

use webhook_core::store::{EndpointFilter, Fenced, Page, StoreError, StoreErrorKind, Token};
use webhook_core::{
    Credentials, Disabled, DisabledReason, Endpoint, EndpointId, EndpointSettings, Health, Tenant,
};

use super::Records;
use crate::memory::MemoryStore;

fn passes(endpoint: &Endpoint, filter: &EndpointFilter) -> bool {
    let EndpointFilter { tenants, id, uid, enabled, failing } = filter;
    tenants.includes(&endpoint.tenant)
        && id.as_ref().is_none_or(|id| *id == endpoint.id)
        && (uid.is_none() || *uid == endpoint.settings.uid)
        && enabled.is_none_or(|enabled| enabled == endpoint.health.is_enabled())
        && failing.is_none_or(|failing| failing == endpoint.health.failing_since.is_some())
}

pub(super) async fn create_endpoint(
    store: &MemoryStore,
    id: &EndpointId,
    tenant: &Tenant,
    settings: &EndpointSettings,
    max_per_tenant: usize,
) -> Result<Option<Endpoint>, StoreError> {
    store.atomically(|state, now| {
        let outbox = &mut state.outbox;
        if let Some(known) = outbox.endpoints.get(id) {
            return Ok((known.tenant == *tenant).then(|| known.clone()));
        }
        if outbox.endpoints.values().filter(|e| e.tenant == *tenant).count() >= max_per_tenant {
            return Ok(None);
        }
        check_uid(outbox, id, tenant, settings)?;
        outbox.last_endpoint += 1;
        let endpoint =
            Endpoint::new(outbox.last_endpoint, id.clone(), tenant.clone(), settings.clone(), now);
        outbox.endpoints.insert(id.clone(), endpoint.clone());
        Ok(Some(endpoint))
    })
}

fn check_uid(
    outbox: &Records,
    id: &EndpointId,
    tenant: &Tenant,
    EndpointSettings { uid, .. }: &EndpointSettings,
) -> Result<(), StoreError> {
    let mut others = outbox.endpoints.values().filter(|it| it.tenant == *tenant && it.id != *id);
    if uid.is_some() && others.any(|other| other.settings.uid == *uid) {
        return Err(StoreError::not_done(StoreErrorKind::Refused, "the uid is taken"));
    }
    Ok(())
}

pub(super) async fn list_endpoints(
    store: &MemoryStore,
    filter: &EndpointFilter,
    page: Page,
) -> Result<Vec<Endpoint>, StoreError> {
    Ok(store.atomically(|state, _| {
        let all = state.outbox.endpoints.values();
        let mut found: Vec<_> =
            all.filter(|e| e.sequence < page.below() && passes(e, filter)).collect();
        found.sort_by_key(|endpoint| Reverse(endpoint.sequence));
        found.into_iter().take(page.limit()).cloned().collect()
    }))
}

pub(super) async fn credential_prefixes(
    store: &MemoryStore,
    length: u8,
) -> Result<Vec<Credentials>, StoreError> {
    Ok(store.atomically(|state, _| {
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

pub(super) async fn update_endpoint(
    store: &MemoryStore,
    id: &EndpointId,
    expected: Token,
    settings: &EndpointSettings,
) -> Result<Fenced, StoreError> {
    store.atomically(|state, _| match state.outbox.endpoints.get(id) {
        Some(endpoint) if endpoint.settings.revision == expected => {
            check_uid(&state.outbox, id, &endpoint.tenant, settings)?;
            state
                .outbox
                .endpoints
                .entry(id.clone())
                .and_modify(|it| it.settings = settings.clone());
            Ok(Fenced::Applied)
        }
        Some(endpoint) => Ok(Fenced::applied_if(endpoint.settings.revision == settings.revision)),
        None => Ok(Fenced::Lost),
    })
}

pub(super) async fn enable_endpoint(
    store: &MemoryStore,
    id: &EndpointId,
) -> Result<(), StoreError> {
    store.atomically(|state, _| {
        if let Some(endpoint) = state.outbox.endpoints.get_mut(id) {
            endpoint.health = Health::default();
        }
    });
    Ok(())
}

pub(super) async fn disable_endpoint(
    store: &MemoryStore,
    id: &EndpointId,
) -> Result<(), StoreError> {
    store.atomically(|state, now| {
        if let Some(endpoint) = state.outbox.endpoints.get_mut(id) {
            endpoint.health.disabled.get_or_insert(Disabled::new(DisabledReason::Manual, now));
            state.outbox.skip_waiting(id, now);
        }
    });
    Ok(())
}

pub(super) async fn delete_endpoint(
    store: &MemoryStore,
    id: &EndpointId,
) -> Result<(), StoreError> {
    store.atomically(|state, now| {
        if state.outbox.endpoints.remove(id).is_some() {
            state.outbox.skip_waiting(id, now);
        }
    });
    Ok(())
}
