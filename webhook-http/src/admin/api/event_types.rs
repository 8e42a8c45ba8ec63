//! The catalogue of event types.

use axum::Json;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;
use webhook_retry::EventDefinition;

use super::body::Object;
use super::parameters::{ListQuery, Paging, PathId};
use super::problem::Answer;
use super::shapes::Listing;
use crate::admin::operations::{Caller, Operator};

/// A type of the catalogue.
#[derive(Serialize, ToSchema)]
pub(super) struct EventType {
    name: String,
    description: String,
    /// A JSON Schema, or null.
    schema: Value,
    /// A payload, or null.
    example: Value,
    archived: bool,
    /// It is there only if it is true.
    #[serde(skip_serializing_if = "Option::is_none")]
    deprecated: Option<bool>,
    /// It is there only if it has any.
    #[serde(skip_serializing_if = "Option::is_none")]
    feature_flags: Option<Vec<String>>,
}

impl From<EventDefinition> for EventType {
    fn from(known: EventDefinition) -> Self {
        let json = |text: Option<String>| text.and_then(|it| it.parse().ok()).unwrap_or_default();
        Self {
            name: known.name,
            description: known.description,
            schema: json(known.schema),
            example: json(known.example),
            archived: known.is_archived,
            deprecated: known.is_deprecated.then_some(true),
            feature_flags: Some(known.feature_flags).filter(|flags| !flags.is_empty()),
        }
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Declaration {
    #[schema(max_length = 2000)]
    description: String,
    /// The JSON Schema of its payloads, of at most 64 KiB. It is shown, not enforced.
    #[schema(value_type = Option<Object>)]
    schema: Option<Map<String, Value>>,
    /// A payload of at most 64 KiB, which can be sent as a test.
    example: Option<Value>,
    /// An archived type can no longer be chosen. Endpoints that have it keep it.
    archived: Option<bool>,
    /// Customers are told to move away from it.
    deprecated: Option<bool>,
    /// With any, a customer is shown it only through a portal link that has one of them.
    #[schema(max_items = 16)]
    feature_flags: Option<Vec<String>>,
}

/// Declare an event type
///
/// For operators only. It replaces any type of this name whole.
#[utoipa::path(
    put, path = "/event-types/{name}", tag = "event types",
    request_body = Declaration,
    responses((status = 200, description = "The type.", body = EventType)),
)]
pub(super) async fn put_event_type(
    operator: Operator,
    name: PathId,
    Object(body): Object<Declaration>,
) -> Answer<EventType> {
    let mut new = EventDefinition::new(name.as_str(), &body.description)
        .archived(body.archived == Some(true));
    (new.schema, new.example) =
        (body.schema.map(|it| Value::from(it).to_string()), body.example.map(|it| it.to_string()));
    (new.is_deprecated, new.feature_flags) =
        (body.deprecated == Some(true), body.feature_flags.unwrap_or_default());
    Ok(Json(operator.declare(new).await?.into()))
}

/// Get an event type
#[utoipa::path(
    get, path = "/event-types/{name}", tag = "event types",
    responses((status = 200, description = "The type.", body = EventType)),
)]
pub(super) async fn get_event_type(caller: Caller, name: PathId) -> Answer<EventType> {
    Ok(Json(caller.event_type(name.as_str()).await?.into()))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct NoFilter {}

/// List the event types
#[utoipa::path(
    get, path = "/event-types", tag = "event types",
    params(Paging),
    responses((status = 200, description = "A page.", body = inline(Listing<EventType>))),
)]
pub(super) async fn list_event_types(
    caller: Caller,
    ListQuery(_, page): ListQuery<NoFilter>,
) -> Answer<Listing<EventType>> {
    Ok(Json(caller.list_event_types(page).await?.into()))
}
