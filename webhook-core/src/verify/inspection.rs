use std::time::SystemTime;

use crate::{Field, Provider, Request, Text, VerifyError};

/// What a request says about itself. No signature was checked, so none of it can be trusted.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Inspection {
    /// The provider's id for the event; in a batch, for the first.
    pub event_id: Option<Text>,
    /// The provider's id for this delivery.
    pub delivery_id: Option<Text>,
    /// The provider's name for this kind of event.
    pub event_type: Option<Text>,
    /// The time that the signature claims to cover.
    pub signed_at: Option<SystemTime>,
    /// Which retry this is.
    pub retry_number: Option<Text>,
    /// Each header that a check would find missing or malformed.
    pub problems: Vec<VerifyError>,
}

impl Provider {
    /// Reads a request by this provider's rules, with no secret. It is for people who debug.
    pub fn inspect(&self, request: &Request<'_>) -> Inspection {
        let rules = &self.0;
        let read = |field: &Option<Field>| self.read_first(request, field.as_ref()?);
        let mut problems = Vec::new();
        Inspection {
            event_id: read(&rules.event_id),
            delivery_id: read(&rules.delivery_id),
            event_type: read(&rules.event_type),
            signed_at: rules.scheme.examine(request, &mut problems),
            retry_number: self.retry_header().and_then(|name| request.header(name)).map(Text::from),
            problems,
        }
    }
}
