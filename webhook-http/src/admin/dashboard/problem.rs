//! Why a page cannot be shown, and the words that say so.

use std::error::Error;

use axum::Extension;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use webhook_core::store::StoreError;
use webhook_retry::SendError;

use super::show::sentence;
use crate::admin::operations::OperationError;

#[derive(Debug, Clone)]
pub(super) enum Problem {
    /// The field of this name has a value that no page offers.
    BadField(&'static str),
    SignedOut,
    /// The visitor has no portal link, or one that has expired or been revoked.
    DeadLink,
    ReadOnly,
    Forbidden,
    CrossSite,
    StaleForm,
    /// The form was opened by someone other than who is signed in now.
    OtherAccount,
    /// An operator has disabled the endpoint, and kept it from its owner.
    Locked,
    NotFound,
    WrongMethod,
    FormCutShort,
    /// Too many wrong tokens wait for their answers.
    TooManyGuesses,
    /// The record's state rules it out, for this cause.
    Conflict(String),
    /// The form is over this many bytes.
    FormTooLarge(usize),
    /// A sealing key is missing, for this cause, which only an operator is shown.
    Sealing(String),
    Unavailable,
}

impl Problem {
    /// The cause goes to the log alone, since a customer may be the one who reads the page.
    pub(super) fn unavailable(error: &dyn Error) -> Self {
        tracing::warn!(%error, "a dashboard page is unavailable");
        Self::Unavailable
    }

    pub(super) fn headline(&self) -> (StatusCode, &'static str) {
        match self {
            Self::BadField(_) => (StatusCode::BAD_REQUEST, "That request is not valid"),
            Self::SignedOut => (StatusCode::UNAUTHORIZED, "You are not signed in"),
            Self::DeadLink => (StatusCode::UNAUTHORIZED, "This link no longer works"),
            Self::ReadOnly => (StatusCode::FORBIDDEN, "Your access is read-only"),
            Self::Forbidden => (StatusCode::FORBIDDEN, "You cannot open this page"),
            Self::CrossSite => (StatusCode::FORBIDDEN, "That form came from another site"),
            Self::StaleForm => (StatusCode::FORBIDDEN, "That form has expired"),
            Self::OtherAccount => (StatusCode::FORBIDDEN, "That form is for another account"),
            Self::Locked => (StatusCode::FORBIDDEN, "That cannot be done now"),
            Self::NotFound => (StatusCode::NOT_FOUND, "There is nothing here"),
            Self::WrongMethod => (StatusCode::METHOD_NOT_ALLOWED, "That cannot be done from here"),
            Self::FormCutShort => (StatusCode::REQUEST_TIMEOUT, "The form did not arrive whole"),
            Self::TooManyGuesses => (StatusCode::TOO_MANY_REQUESTS, "That is not the token"),
            Self::Conflict(_) => (StatusCode::CONFLICT, "That cannot be done now"),
            Self::FormTooLarge(_) => (StatusCode::PAYLOAD_TOO_LARGE, "The form is too large"),
            Self::Sealing(_) => (StatusCode::SERVICE_UNAVAILABLE, "That cannot be done now"),
            Self::Unavailable => (StatusCode::SERVICE_UNAVAILABLE, "Temporarily unavailable"),
        }
    }

    pub(super) fn advice(&self, is_operator: bool) -> String {
        let fixed = match self {
            Self::BadField(name) => return format!("Check the value of “{name}”, and try again."),
            Self::Conflict(cause) => return sentence(cause),
            Self::FormTooLarge(limit) => {
                return format!("A form holds at most {} KiB.", limit / 1024);
            }
            Self::SignedOut => "Sign in to your account, then come back to this page.",
            Self::DeadLink => {
                "It has expired or been withdrawn, or your browser blocks cookies here. Open this page \
                 again from the application that sent you."
            }
            Self::ReadOnly => "You can look at everything here, but change nothing.",
            Self::Forbidden => "It is for the operators of this service.",
            Self::CrossSite => {
                "Nothing was changed. If you did send it from here, a proxy is replacing the Host \
                 header: it should pass that on, or set X-Forwarded-Host."
            }
            Self::StaleForm => {
                "Nothing was changed. Check that cookies are allowed, reload the page and try again."
            }
            Self::OtherAccount => {
                "Nothing was changed. You have switched accounts since you opened it, so open it again."
            }
            Self::Locked => return sentence(&SendError::Locked.to_string()),
            Self::NotFound => "The link may be wrong, or the record may have been removed.",
            Self::WrongMethod => "Open the page that offers this action, and use its button.",
            Self::FormCutShort => "Nothing was changed. Go back and send it again.",
            Self::TooManyGuesses => "Many wrong tokens are being tried. The right one still works.",
            Self::Sealing(cause) if is_operator => return sentence(cause),
            Self::Sealing(_) => "Nothing was changed. The operators of this service must fix this.",
            Self::Unavailable => {
                "Try again in a moment. If you were changing something, check first whether it \
                 went through."
            }
        };
        fixed.to_owned()
    }
}

/// The gate knows the visitor, so it draws the page.
impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.headline().0, Extension(self)).into_response()
    }
}

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        Self::unavailable(&error)
    }
}

impl From<OperationError> for Problem {
    fn from(error: OperationError) -> Self {
        match error {
            OperationError::Forbidden(_) => Self::Forbidden,
            OperationError::NotFound(_) => Self::NotFound,
            OperationError::Locked => Self::Locked,
            OperationError::Invalid(input) => Self::Conflict(input.to_string()),
            OperationError::TooLarge(cause) => Self::Conflict(cause.to_string()),
            OperationError::Conflict(cause) | OperationError::UidTaken(cause) => {
                Self::Conflict(cause)
            }
            OperationError::OtherState(state) => Self::Conflict(format!(
                "the event is {}; to replay it all the same, open its page again",
                state.as_str()
            )),
            OperationError::KeyReused => Self::StaleForm,
            OperationError::Sealing(error) => {
                tracing::error!(%error, "the dashboard cannot change an endpoint");
                Self::Sealing(error.to_string())
            }
            OperationError::Store(error) => Self::unavailable(&error),
        }
    }
}
