//! The id in a request's path, and the fields of its query.

use std::fmt::Display;

use axum::extract::{FromRequestParts, RawPathParams};
use http::request::Parts;
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use utoipa::IntoParams;

use super::problem::Problem;
use super::values::{Limit, PageCursor};
use crate::admin::operations::PageRequest;

pub(super) const DEFAULT_LIMIT: usize = 50;

/// The path's last parameter. Any before it belong to the path that the API is mounted under.
pub(super) struct PathId(String);

impl PathId {
    pub(super) fn as_str(&self) -> &str {
        &self.0
    }

    /// No record has a malformed id, so that is a 404, which says what an id looks like.
    pub(super) fn parse<T, E: Display>(
        &self,
        parse: fn(&str) -> Result<T, E>,
    ) -> Result<T, Problem> {
        parse(&self.0).map_err(|cause| Problem::not_found(format!("nothing has this id: {cause}")))
    }
}

impl<S: Send + Sync> FromRequestParts<S> for PathId {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, state: &S) -> Result<Self, Problem> {
        let all = RawPathParams::from_request_parts(request, state).await.ok();
        let last = all.and_then(|all| all.iter().last().map(|(_, value)| Self(value.to_owned())));
        last.ok_or_else(|| Problem::not_found("nothing has this id: it is not UTF-8"))
    }
}

/// A query in which every parameter is known, and given once. Only `channel` is a list.
pub(super) struct Query<T>(pub(super) T);

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Problem> {
        from_fields(query_fields(request, &["channel"])?).map(Self).map_err(bad_query)
    }
}

/// The query of a list: its filter, and which page.
pub(super) struct ListQuery<F>(pub(super) F, pub(super) PageRequest);

impl<S: Sync, F: DeserializeOwned> FromRequestParts<S> for ListQuery<F> {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Problem> {
        let is_paging = |(name, _): &(String, Value)| name == "limit" || name == "cursor";
        let (paging, filter) = query_fields(request, &[])?.into_iter().partition(is_paging);
        let filter = from_fields(filter).map_err(bad_query)?;
        let Paging { limit, cursor } = from_fields(paging).map_err(bad_query)?;
        let limit = limit.map_or(DEFAULT_LIMIT, |limit| limit.0);
        Ok(Self(filter, PageRequest { limit, cursor: cursor.map(|cursor| cursor.0) }))
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Paging {
    /// The most items on the page. The default is 50.
    #[param(inline)]
    limit: Option<Limit>,
    /// The `next_cursor` of the page before.
    #[param(inline)]
    cursor: Option<PageCursor>,
}

fn query_fields(request: &Parts, lists: &[&str]) -> Result<Map<String, Value>, Problem> {
    let query = request.uri.query().unwrap_or_default();
    percent_decode_str(query).decode_utf8().map_err(|_| bad_query("it is not UTF-8"))?;
    let mut fields = Map::new();
    for (name, value) in form_urlencoded::parse(query.as_bytes()) {
        if lists.contains(&&*name) {
            let list = fields.entry(name).or_insert(Value::Array(Vec::new()));
            list.as_array_mut().into_iter().for_each(|list| list.push(value.as_ref().into()));
        } else if fields.insert(name.to_string(), value.into()).is_some() {
            return Err(bad_query(format!("{name} is given twice")));
        }
    }
    Ok(fields)
}

fn bad_query(cause: impl Display) -> Problem {
    Problem::bad_request(format!("the query is not valid: {cause}"))
}

/// Reads the fields of a query or a body. An error names the field.
pub(super) fn from_fields<T: DeserializeOwned>(fields: Map<String, Value>) -> Result<T, String> {
    serde_path_to_error::deserialize(Value::Object(fields)).map_err(|error| {
        let cause = error.inner().to_string();
        match cause.rsplit_once(", expected ") {
            // Serde quotes the value, which may be a credential.
            Some((_, expected)) if cause.starts_with("invalid ") => {
                format!("{} must be {}", error.path(), in_json_terms(expected))
            }
            _ if cause.starts_with("unknown field") || cause.starts_with("missing field") => cause,
            _ => error.to_string(),
        }
    })
}

fn in_json_terms(expected: &str) -> &str {
    match expected {
        "a sequence" => "an array",
        "a map" => "an object",
        "u32" => "a whole number from 0 to 4294967295",
        other => other,
    }
}
