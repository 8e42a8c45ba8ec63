//! Errors in Svix's two shapes.

use std::fmt::Display;

use axum::Json;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http::header::RETRY_AFTER;
use serde::Serialize;
use serde_json::{Value, json};
use webhook_core::ConfigError;
use webhook_retry::EndpointField;

use crate::admin::api::problem::Problem;
use crate::admin::operations::OperationError;

pub(super) type Result<T> = std::result::Result<T, Error>;
pub(super) type Answer = Result<Response>;

pub(super) fn answer(status: StatusCode, body: impl Serialize) -> Answer {
    Ok((status, Json(body)).into_response())
}

pub(super) fn ok(body: impl Serialize) -> Answer {
    answer(StatusCode::OK, body)
}

pub(super) fn no_content() -> Answer {
    Ok(StatusCode::NO_CONTENT.into_response())
}

pub(super) struct Error {
    pub(super) status: StatusCode,
    body: Value,
}

impl Error {
    /// An error with the code that is usual for its status.
    pub(super) fn new(status: StatusCode, detail: impl Display) -> Self {
        let code = match status.as_u16() {
            401 => "authentication_failed",
            403 => "insufficient access",
            404 => "not_found",
            409 => "conflict",
            413 => "payload_too_large",
            422 => return Self::invalid("body", detail),
            501 => "not_implemented",
            _ => "generic_error",
        };
        Self::coded(status, code, detail)
    }

    pub(super) fn coded(status: StatusCode, code: &str, detail: impl Display) -> Self {
        Self { status, body: json!({ "code": code, "detail": detail.to_string() }) }
    }

    pub(super) fn bad_request(code: &str, detail: impl Display) -> Self {
        Self::coded(StatusCode::BAD_REQUEST, code, detail)
    }

    pub(super) fn not_found(what: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, format_args!("there is no such {what}"))
    }

    /// `place` is a path such as `body.eventType`.
    pub(super) fn invalid(place: &str, cause: impl Display) -> Self {
        Self::invalid_as("value_error", place, cause)
    }

    pub(super) fn invalid_as(kind: &str, place: &str, cause: impl Display) -> Self {
        let place = Vec::from_iter(place.split('.').filter(|part| !part.is_empty()));
        let fault = json!({ "loc": place, "msg": cause.to_string(), "type": kind });
        Self { status: StatusCode::UNPROCESSABLE_ENTITY, body: json!({ "detail": [fault] }) }
    }
}

/// Turns a 404 into `None`.
pub(super) fn if_found<T>(result: std::result::Result<T, impl Into<Error>>) -> Result<Option<T>> {
    match result.map_err(Into::into) {
        Err(error) if error.status == StatusCode::NOT_FOUND => Ok(None),
        other => other.map(Some),
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let retry =
            (self.status == StatusCode::SERVICE_UNAVAILABLE).then_some([(RETRY_AFTER, "5")]);
        (self.status, retry, Json(self.body)).into_response()
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Self::new(problem.status(), problem.detail)
    }
}

impl From<ConfigError> for Error {
    fn from(cause: ConfigError) -> Self {
        Self::invalid("body", cause)
    }
}

impl From<OperationError> for Error {
    fn from(error: OperationError) -> Self {
        let OperationError::Invalid(input) = error else { return Problem::from(error).into() };
        let field = match input.field {
            Some(EndpointField::EventTypes) => "eventTypes",
            Some(EndpointField::RateLimit) => "throttleRate",
            other => other.map_or("", EndpointField::as_str),
        };
        Self::invalid(&format!("body.{field}"), input)
    }
}
