//! Endpoints.

use std::collections::BTreeMap;

use http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};
use uuid::Uuid;
use webhook_core::store::{EndpointFilter, Page, Tenants};
use webhook_core::{Endpoint, EndpointId, Secret, Tenant};
use webhook_retry::{EndpointChange, NewEndpoint};

use super::call::{Call, Nullable, check_name, present};
use super::error::{Answer, Error, Result, answer, if_found, no_content, ok};
use super::lists::{Paging, Window};
use crate::admin::api::values::Time;
use crate::admin::operations::{OperationError, Walk};

/// The body of a POST, PUT or PATCH. Two fields have a former name, which older SDKs send.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Fields {
    url: Option<String>,
    description: Option<String>,
    disabled: Option<bool>,
    secret: Option<String>,
    headers: Option<BTreeMap<String, String>>,
    #[serde(default, deserialize_with = "present")]
    uid: Nullable<String>,
    #[serde(default, deserialize_with = "present")]
    metadata: Nullable<BTreeMap<String, String>>,
    #[serde(default, deserialize_with = "present")]
    channels: Nullable<Vec<String>>,
    #[serde(default, deserialize_with = "present")]
    event_types: Nullable<Vec<String>>,
    #[serde(default, deserialize_with = "present")]
    filter_types: Nullable<Vec<String>>,
    #[serde(default, deserialize_with = "present")]
    throttle_rate: Nullable<u32>,
    #[serde(default, deserialize_with = "present")]
    rate_limit: Nullable<u32>,
}

/// Of a field's two names, one with a value counts before one that is null.
fn either<T: Clone>(new: &Nullable<T>, former: &Nullable<T>) -> Nullable<T> {
    [new, former].into_iter().flatten().cloned().reduce(Option::or)
}

/// An empty list would mean all events here, which is the opposite of what it says.
fn chosen(field: &str, names: Option<Vec<String>>) -> Result<Vec<String>> {
    match names {
        Some(names) if names.is_empty() => {
            Err(Error::invalid(field, "give at least one, or null for all"))
        }
        names => Ok(names.unwrap_or_default()),
    }
}

impl Fields {
    /// For a POST or PUT, where a field that is left out takes its default.
    fn whole(call: &Call) -> Result<Self> {
        let mut it: Self = call.body()?;
        if it.url.is_none() {
            return Err(Error::invalid_as("value_error.jsondecode", "body.url", "it is missing"));
        }
        it.description.get_or_insert_default();
        it.disabled.get_or_insert_default();
        it.uid.get_or_insert_default();
        it.metadata.get_or_insert_default();
        it.channels.get_or_insert_default();
        it.event_types.get_or_insert_default();
        it.throttle_rate.get_or_insert_default();
        Ok(it)
    }

    fn change(&self) -> Result<EndpointChange> {
        let mut change = EndpointChange::default();
        if let Some(url) = &self.url {
            change = change.url(url);
        }
        if let Some(text) = &self.description {
            change = change.description(text);
        }
        if let Some(headers) = &self.headers {
            change = change.headers(headers);
        }
        if let Some(uid) = &self.uid {
            check_name("uid", uid.as_deref(), Some("ep_"))?;
            change = change.uid(uid.as_deref());
        }
        if let Some(entries) = &self.metadata {
            change = change.metadata(entries.iter().flatten());
        }
        if let Some(names) = self.channels.clone() {
            change = change.channels(chosen("body.channels", names)?);
        }
        if let Some(names) = either(&self.event_types, &self.filter_types) {
            change = change.event_types(chosen("body.eventTypes", names)?);
        }
        if let Some(limit) = either(&self.throttle_rate, &self.rate_limit) {
            change = change.rate_limit(limit);
        }
        Ok(change)
    }
}

pub(super) fn shown(Endpoint { id, settings, health, created_at, .. }: Endpoint) -> Value {
    let or_null = |names: Vec<&str>| if names.is_empty() { Value::Null } else { names.into() };
    let types = or_null(settings.event_types.iter().map(|it| it.as_str()).collect());
    let (details, limit) = (&settings.details, settings.rate_limit.map(|it| it.get()));
    json!({
        "id": id.as_str(), "uid": settings.uid, "url": settings.url, "version": 1,
        "description": details.description, "metadata": details.metadata,
        "disabled": !health.is_enabled(),
        "channels": or_null(settings.channels.iter().map(|it| it.as_str()).collect()),
        "eventTypes": types, "filterTypes": types, "throttleRate": limit, "rateLimit": limit,
        "createdAt": Time(created_at), "updatedAt": Time(details.edited_at.unwrap_or(created_at)),
    })
}

/// They are sorted by id, which rises with time, so an iterator outlives its endpoint.
pub(super) async fn list(call: Call) -> Answer {
    let (filter, paging) =
        (EndpointFilter::new(Tenants::One(call.tenant().await?)), Paging::ordered(&call, true)?);
    let past = paging.past.clone();
    let (mut window, mut walk) =
        (Window::new(paging, past), Walk::new(None, true, Page::MAX_LIMIT));
    let list = |page| call.caller.list_endpoints(filter.clone(), page);
    while let Some(found) = walk.next(list, |it| it.sequence).await? {
        found.into_iter().for_each(|it| window.offer(it.id.to_string(), it.id.to_string(), it));
    }
    window.answer(shown)
}

async fn add(call: &Call, tenant: &Tenant, fields: Fields) -> Answer {
    let mut new = NewEndpoint::from(fields.change()?);
    if let Some(secret) = fields.secret {
        new = new.secret(Secret::new(secret));
    }
    let id = EndpointId::new(call.segment("ep")).ok().filter(|id| id.as_str().starts_with("ep_"));
    if fields.disabled != Some(true) {
        let endpoint = call.caller.import_endpoint(tenant, new, id).await?;
        return answer(StatusCode::CREATED, shown(endpoint));
    }
    // Stores create endpoints enabled. Until this one is disabled, it has a channel that no event has.
    let new = new.channels([Uuid::new_v4().to_string()]);
    let id = call.caller.import_endpoint(tenant, new, id).await?.id;
    call.caller.disable(&id, false).await?;
    let own = EndpointChange::default().channels(fields.channels.flatten().unwrap_or_default());
    let finished = call.caller.edit(&id, own).await;
    if matches!(finished, Err(OperationError::Invalid(_))) {
        call.caller.delete(&id).await?;
    }
    answer(StatusCode::CREATED, shown(finished?))
}

async fn edit(call: &Call, endpoint: Endpoint, fields: Fields) -> Answer {
    if fields.secret.is_some() {
        return Err(Error::invalid("body.secret", "an edit cannot set it; rotate to it instead"));
    }
    let edited = call.caller.edit(&endpoint.id, fields.change()?).await?;
    ok(shown(match (fields.disabled, edited.health.is_enabled()) {
        (Some(true), true) => call.caller.disable(&edited.id, false).await?,
        (Some(false), false) => call.caller.enable(&edited.id).await?,
        _ => edited,
    }))
}

pub(super) async fn create(call: Call) -> Answer {
    add(&call, &call.tenant().await?, Fields::whole(&call)?).await
}

pub(super) async fn get(call: Call) -> Answer {
    ok(shown(call.endpoint().await?))
}

pub(super) async fn put(call: Call) -> Answer {
    let (tenant, fields) = (call.tenant().await?, Fields::whole(&call)?);
    match if_found(call.endpoint_named(&tenant, call.segment("ep")).await)? {
        Some(endpoint) => edit(&call, endpoint, fields).await,
        None => add(&call, &tenant, fields).await,
    }
}

pub(super) async fn patch(call: Call) -> Answer {
    edit(&call, call.endpoint().await?, call.body()?).await
}

pub(super) async fn delete(call: Call) -> Answer {
    call.caller.delete(&call.endpoint().await?.id).await?;
    no_content()
}
