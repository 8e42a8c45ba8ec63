//! A dashboard's settings, which every visit shares.

use std::sync::Arc;

use webhook_core::Clock;

use super::sessions::Sessions;
use crate::admin::operations::Backend;
use crate::admin::{Authorizer, PortalAddress};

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
    Links(PortalAddress),
}

impl Site {
    pub(super) fn portal_address(&self) -> Option<&PortalAddress> {
        if let Door::Links(address) = &self.door { Some(address) } else { None }
    }

    pub(super) fn frame_ancestors(&self) -> &[String] {
        self.portal_address().map_or(&[], |address| &address.frame_ancestors)
    }
}
