//! The catalogue. Version `"1"` of a type's schemas is its schema, and the first example in that is
//! its example.

use http::StatusCode;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use webhook_core::time::from_unix_micros;
use webhook_retry::EventDefinition;

use super::call::{Call, Nullable, check_name, present};
use super::error::{Answer, Error, Result, answer, if_found, no_content, ok};
use super::lists::{Paging, Window};
use crate::admin::api::values::Time;

const FIRST_VERSION: &str = "1";

/// The body of a POST, PUT or PATCH.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Fields {
    name: Option<String>,
    description: Option<String>,
    archived: Option<bool>,
    deprecated: Option<bool>,
    #[serde(default, deserialize_with = "present")]
    schemas: Nullable<Map<String, Value>>,
    #[serde(default, deserialize_with = "present")]
    group_name: Nullable<String>,
    #[serde(default, deserialize_with = "present")]
    feature_flags: Nullable<Vec<String>>,
    #[serde(default, deserialize_with = "present")]
    feature_flag: Nullable<String>,
}

impl Fields {
    fn whole(self, name: &str) -> Result<EventDefinition> {
        check_name("name", Some(name), None)?;
        if self.description.is_none() {
            return Err(Error::invalid_as(
                "value_error.jsondecode",
                "body.description",
                "it is missing",
            ));
        }
        Ok(self.apply_to(EventDefinition::new(name, "")))
    }

    fn apply_to(self, mut it: EventDefinition) -> EventDefinition {
        it.description = self.description.unwrap_or(it.description);
        it.is_archived = self.archived.unwrap_or(it.is_archived);
        it.is_deprecated = self.deprecated.unwrap_or(it.is_deprecated);
        it.group = self.group_name.unwrap_or(it.group);
        if self.feature_flags.is_some() || self.feature_flag.is_some() {
            it.feature_flags = self.feature_flags.flatten().unwrap_or_default();
            let single =
                self.feature_flag.flatten().filter(|flag| !it.feature_flags.contains(flag));
            it.feature_flags.extend(single);
        }
        if let Some(mut versions) = self.schemas.map(Option::unwrap_or_default) {
            let first = versions.remove(FIRST_VERSION);
            it.example =
                first.as_ref().and_then(|it| it.pointer("/examples/0")).map(Value::to_string);
            it.schema = first.as_ref().map(Value::to_string);
            it.other_schemas = (!versions.is_empty()).then(|| Value::from(versions).to_string());
        }
        it
    }
}

fn shown(it: EventDefinition) -> Value {
    let parsed = |text: Option<String>| text.and_then(|text| text.parse::<Value>().ok());
    let mut schemas = parsed(it.other_schemas).filter(Value::is_object).unwrap_or_default();
    if let Some(first) = parsed(it.schema) {
        schemas[FIRST_VERSION] = first;
    }
    json!({
        "name": it.name, "description": it.description, "archived": it.is_archived,
        "deprecated": it.is_deprecated, "schemas": schemas, "groupName": it.group,
        "featureFlag": it.feature_flags.first(),
        "featureFlags": Some(&it.feature_flags).filter(|flags| !flags.is_empty()),
        "createdAt": Time(from_unix_micros(it.sequence)),
        "updatedAt": Time(from_unix_micros(it.changed_at)),
    })
}

pub(super) async fn list(call: Call) -> Answer {
    let (paging, with_archived) =
        (Paging::of(&call, false)?, call.flag("include_archived", false)?);
    let (past, with_schemas) = (paging.past.clone(), call.flag("with_content", false)?);
    let mut window = Window::new(paging, past);
    let all =
        call.caller.event_types().await?.into_iter().filter(|it| with_archived || !it.is_archived);
    all.for_each(|it| window.offer(it.name.clone(), it.name.clone(), it));

    let (rows, mut page) = window.into_rows();
    for (name, listed) in rows {
        if page.has_room() {
            let whole =
                if with_schemas { if_found(call.caller.event_type(&name).await)? } else { None };
            page.push(name, &shown(whole.unwrap_or(listed)));
        }
    }
    page.answer()
}

pub(super) async fn create(call: Call) -> Answer {
    let (operator, fields) = (call.caller.operator()?, call.body::<Fields>()?);
    let name = fields.name.clone().unwrap_or_default();
    let new = fields.whole(&name)?;
    if if_found(call.caller.event_type(&name).await)?.is_some_and(|known| !known.is_archived) {
        return Err(Error::coded(
            StatusCode::CONFLICT,
            "event_type_exists",
            "an event type has this name already",
        ));
    }
    answer(StatusCode::CREATED, shown(operator.declare(new).await?))
}

pub(super) async fn get(call: Call) -> Answer {
    ok(shown(call.caller.event_type(call.segment("name")).await?))
}

pub(super) async fn put(call: Call) -> Answer {
    let (operator, name) = (call.caller.operator()?, call.segment("name"));
    let new = call.body::<Fields>()?.whole(name)?;
    let is_known = if_found(call.caller.event_type(name).await)?.is_some();
    answer(
        if is_known { StatusCode::OK } else { StatusCode::CREATED },
        shown(operator.declare(new).await?),
    )
}

pub(super) async fn patch(call: Call) -> Answer {
    let (operator, fields) = (call.caller.operator()?, call.body::<Fields>()?);
    let known = call.caller.event_type(call.segment("name")).await?;
    ok(shown(operator.declare(fields.apply_to(known)).await?))
}

pub(super) async fn delete(call: Call) -> Answer {
    let (operator, expunges) = (call.caller.operator()?, call.flag("expunge", false)?);
    let known = call.caller.event_type(call.segment("name")).await?;
    match expunges {
        true => operator.remove_event_type(&known.name).await?,
        false => operator.declare(known.archived(true)).await.map(drop)?,
    }
    no_content()
}
