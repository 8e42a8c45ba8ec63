//! A dashboard's settings, which every visit shares.

use std::sync::Arc;

use webhook_core::Clock;

use super::sessions::Sessions;
use crate::admin::Authorizer;
use crate::admin::operations::Backend;

pub(super) struct Site {
    pub(super) backend: Backend,
    pub(super) door: Door,
    pub(super) title: String,
    /// A label and a URL.
    pub(super) back_link: Option<(String, String)>,
    pub(super) clock: Arc<dyn Clock>,
}

/// How visitors get in.
pub(super) enum Door {
    Application(Box<dyn Authorizer>),
    SignIn(Sessions),
}
