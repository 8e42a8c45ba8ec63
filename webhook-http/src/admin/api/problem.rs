//! Errors as RFC 9457 problem documents.

use std::fmt::Display;

use axum::Json;
use axum::response::{IntoResponse, Response};
use http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderValue, StatusCode};
use serde::Serialize;
use utoipa::ToSchema;
use webhook_core::ConfigError;
use webhook_core::store::StoreErrorKind;
use webhook_retry::SendError;

use crate::admin::operations::OperationError;

pub(super) const MEDIA_TYPE: &str = "application/problem+json";

pub(super) type Answer<T> = Result<Json<T>, Problem>;
pub(super) type Accepted<T> = Result<(StatusCode, Json<T>), Problem>;

pub(super) fn accepted<T>(body: T) -> Accepted<T> {
    Ok((StatusCode::ACCEPTED, Json(body)))
}

/// Why a request failed, as RFC 9457 describes.
#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct Problem {
    /// Always `about:blank`: the status is the kind of problem.
    r#type: &'static str,
    /// The status in words.
    title: &'static str,
    /// The answer's status.
    #[schema(minimum = 400, maximum = 599)]
    status: u16,
    /// The cause.
    pub(crate) detail: String,
}

impl Problem {
    pub(super) fn new(status: StatusCode, detail: impl Display) -> Self {
        let (title, detail) = (status.canonical_reason().unwrap_or_default(), detail.to_string());
        Self { r#type: "about:blank", title, status: status.as_u16(), detail }
    }

    pub(crate) fn status(&self) -> StatusCode {
        StatusCode::from_u16(self.status).unwrap_or(StatusCode::SERVICE_UNAVAILABLE)
    }

    pub(super) fn bad_request(detail: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail)
    }

    pub(super) fn forbidden(detail: impl Display) -> Self {
        Self::new(StatusCode::FORBIDDEN, detail)
    }

    pub(super) fn not_found(detail: impl Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, detail)
    }

    pub(super) fn invalid(detail: impl Display) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, detail)
    }

    /// A fault of ours. Its cause is for the operator's log, not for a customer.
    pub(super) fn unavailable(detail: impl Display, cause: &dyn Display) -> Self {
        tracing::error!(error = %cause, "the admin API cannot answer");
        Self::new(StatusCode::SERVICE_UNAVAILABLE, detail)
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = self.status();
        let advice = match status {
            StatusCode::UNAUTHORIZED => Some([(WWW_AUTHENTICATE, "Bearer")]),
            StatusCode::SERVICE_UNAVAILABLE => Some([(RETRY_AFTER, "5")]),
            _ => None,
        };
        let media_type = [(CONTENT_TYPE, HeaderValue::from_static(MEDIA_TYPE))];
        (status, advice, media_type, Json(self)).into_response()
    }
}

impl From<ConfigError> for Problem {
    fn from(error: ConfigError) -> Self {
        Self::invalid(error)
    }
}

impl From<OperationError> for Problem {
    fn from(error: OperationError) -> Self {
        match error {
            OperationError::Forbidden(cause) => Self::forbidden(cause),
            OperationError::NotFound(cause) => Self::not_found(cause),
            OperationError::Locked => Self::forbidden(SendError::Locked),
            OperationError::Invalid(input) => Self::invalid(input),
            OperationError::TooLarge(cause) => Self::new(StatusCode::PAYLOAD_TOO_LARGE, cause),
            OperationError::Conflict(cause) | OperationError::UidTaken(cause) => {
                Self::new(StatusCode::CONFLICT, cause)
            }
            OperationError::OtherState(state) => {
                let state = state.as_str();
                let advice = format!(r#"to replay it all the same, send {{"state": "{state}"}}"#);
                Self::new(StatusCode::CONFLICT, format!("the event is {state}; {advice}"))
            }
            OperationError::KeyReused => Self::invalid(
                "this Idempotency-Key was used for another request; give each request a key of its own",
            ),
            OperationError::Sealing(error) => Self::unavailable(&error, &error),
            OperationError::Store(error) => match error.kind() {
                kind @ StoreErrorKind::Refused => {
                    tracing::warn!(%error, "the store refused an admin request's data");
                    Self::invalid(kind)
                }
                kind if error.may_have_happened() => {
                    Self::unavailable(format_args!("{kind}; the change may have been made"), &error)
                }
                kind => Self::unavailable(kind, &error),
            },
        }
    }
}
