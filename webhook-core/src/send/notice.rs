use serde::{Deserialize, Serialize};

use super::Endpoint;
use crate::store::Lease;
use crate::{Arrival, Envelope, Key, RequestId, SourceName};

/// The payload of the notice that an endpoint was disabled automatically.
///
/// The notice is an inbox event of the endpoint's tenant, from the source
/// [`SourceName::NOTICES`], and is committed together with the disabling. So a worker handles it
/// like any other event, with retries: `event.json::<EndpointDisabled>()`.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct EndpointDisabled {
    /// The endpoint's id.
    pub endpoint_id: String,
    /// Its tenant, unless that is the default one.
    pub tenant: Option<String>,
    /// Its URL's origin. A notice is not sealed, and the rest of a URL can hold a token.
    pub url: String,
    /// [`DisabledReason::as_str`](crate::DisabledReason::as_str).
    pub reason: String,
    /// How many deliveries in a row had failed.
    pub consecutive_failures: u32,
}

impl EndpointDisabled {
    /// The notice's event type.
    pub const EVENT_TYPE: &str = "endpoint.disabled";

    /// The notice that a store files once settling this lease has disabled the endpoint. It is
    /// `None` for an enabled one.
    pub fn notice(endpoint: &Endpoint, lease: Lease) -> Option<Arrival> {
        let (tenant, disabled) = (&endpoint.tenant, endpoint.health.disabled?);
        let payload = serde_json::to_vec(&Self {
            endpoint_id: endpoint.id.to_string(),
            tenant: (!tenant.is_default()).then(|| tenant.to_string()),
            url: endpoint.settings.origin(),
            reason: disabled.reason.as_str().to_owned(),
            consecutive_failures: endpoint.health.consecutive_failures,
        });
        let id = format!("disabled_{}_{}", lease.sequence, hex::encode(lease.token.as_bytes()));
        let source = SourceName::from_stored(SourceName::NOTICES);
        let key = Key::event(tenant, &source, &id);
        let mut envelope = Envelope::new(key, tenant.clone(), source, RequestId::from_stored(&id));
        envelope.event_id = Some(id.into());
        envelope.event_type = Some(Self::EVENT_TYPE.into());
        envelope.event_time = Some(disabled.at);
        envelope.content_type = Some("application/json".into());
        Some(Arrival::new(envelope, payload.ok()?.into()))
    }
}

impl std::fmt::Debug for EndpointDisabled {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("EndpointDisabled")
            .field("endpoint_id", &self.endpoint_id)
            .field("reason", &self.reason)
            .finish_non_exhaustive()
    }
}
