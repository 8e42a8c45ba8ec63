//! How the demo's application, and its customers' endpoints, answer.

use axum::http::StatusCode;
use axum::http::header::RETRY_AFTER;
use axum::response::{Html, IntoResponse, Response};

use super::stand_in::Call;

/// The application fails twice at events of this type.
pub(super) const FLAKY_TYPE: &str = "invoice.sent";
/// It always fails at these.
pub(super) const FATAL_TYPE: &str = "charge.dispute.created";

pub(super) fn application(call: &Call, earlier: usize) -> Response {
    match (call.header("webhook-event-type"), earlier) {
        (FLAKY_TYPE, 0..2) | (FATAL_TYPE, _) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
        _ => StatusCode::OK.into_response(),
    }
}

/// An endpoint behaves as the last part of its path says.
pub(super) fn customer(call: &Call, earlier: usize) -> Response {
    match (call.uri.path().rsplit('/').next(), earlier) {
        (Some("flaky"), 0..2) => {
            (StatusCode::SERVICE_UNAVAILABLE, "upstream is restarting").into_response()
        }
        (Some("busy"), _) => {
            let later = [(RETRY_AFTER, "3600")];
            (StatusCode::TOO_MANY_REQUESTS, later, r#"{"error":"rate limit"}"#).into_response()
        }
        (Some("down"), _) => {
            let page = Html("<html><body><h1>502 Bad Gateway</h1></body></html>");
            (StatusCode::BAD_GATEWAY, page).into_response()
        }
        _ => r#"{"received":true}"#.into_response(),
    }
}
