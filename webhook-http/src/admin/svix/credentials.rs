//! An endpoint's signing secret and custom headers.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use webhook_core::Secret;
use webhook_retry::{EndpointChange, InvalidInput};

use super::call::Call;
use super::error::{Answer, Error, no_content, ok};
use crate::admin::operations::{Intent, OperationError};

const LONGEST_GRACE: u64 = 7 * 24 * 60 * 60;

/// Svix lists these by name alone.
const SENSITIVE: [&str; 6] = [
    "authorization",
    "proxy-authenticate",
    "proxy-authorization",
    "www-authenticate",
    "x-api-key",
    "x-auth-token",
];

pub(super) async fn get_secret(call: Call) -> Answer {
    let secret = call.caller.reveal_secret(&call.endpoint().await?.id).await?;
    ok(json!({ "key": secret.expose() }))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Rotation {
    key: Option<String>,
    grace_period_seconds: Option<u64>,
}

pub(super) async fn rotate(call: Call) -> Answer {
    let (id, body) = (call.endpoint().await?.id, call.body::<Rotation>()?);
    if body.grace_period_seconds > Some(LONGEST_GRACE) {
        return Err(Error::invalid("body.gracePeriodSeconds", "it is at most 604800"));
    }
    let overlap = body.grace_period_seconds.map(Duration::from_secs);
    match call.caller.rotate(&id, body.key.map(Secret::new), overlap).await {
        // Svix's open-source server answers 204, but its newer SDKs fail without the key.
        Ok(secret) => ok(json!({ "key": secret.expose() })),
        // The one fault that lies in no field is that too many secrets would be live.
        Err(OperationError::Invalid(InvalidInput { field: None, cause, .. })) => {
            Err(Error::bad_request("limit_reached", cause))
        }
        Err(OperationError::Invalid(input)) => Err(Error::invalid("body.key", input)),
        Err(error) => Err(error.into()),
    }
}

pub(super) async fn get_headers(call: Call) -> Answer {
    let endpoint = call.endpoint().await?;
    if call.caller.allow(Intent::Change).is_err() {
        return ok(json!({ "headers": {}, "sensitive": call.caller.header_names(&endpoint)? }));
    }
    let all = call.caller.reveal_headers(&endpoint.id).await?;
    let (sensitive, plain): (Vec<_>, Vec<_>) =
        all.iter().partition(|it| SENSITIVE.contains(&it.name()));
    let plain = BTreeMap::from_iter(plain.iter().map(|it| (it.name(), it.value().expose())));
    ok(
        json!({ "headers": plain, "sensitive": Vec::from_iter(sensitive.iter().map(|it| it.name())) }),
    )
}

#[derive(Deserialize)]
struct Headers {
    headers: BTreeMap<String, String>,
}

pub(super) async fn put_headers(call: Call) -> Answer {
    let (id, body) = (call.endpoint().await?.id, call.body::<Headers>()?);
    call.caller.edit(&id, EndpointChange::default().headers(body.headers)).await?;
    no_content()
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct HeaderEdits {
    headers: Option<BTreeMap<String, Option<String>>>,
    delete_headers: Option<Vec<String>>,
}

pub(super) async fn patch_headers(call: Call) -> Answer {
    let (id, body) = (call.endpoint().await?.id, call.body::<HeaderEdits>()?);
    let removals = body.delete_headers.into_iter().flatten().map(|name| (name, None));
    let edits = body.headers.into_iter().flatten().chain(removals);
    let change = edits
        .fold(EndpointChange::default(), |it, (name, value)| it.header(&name, value.as_deref()));
    call.caller.edit(&id, change).await?;
    no_content()
}
