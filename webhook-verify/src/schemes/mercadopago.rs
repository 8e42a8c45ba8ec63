use webhook_core::{Request, Secret, SignError, Text};

use super::{Algorithm, Hmac, Purpose};
use crate::content::Values;
use crate::layout::{Found, Layout};
use crate::mac::{Mac, Sink};
use crate::{Hash, SecretEncoding};

const V1: Hmac = Hmac { hash: Hash::Sha256, secret: SecretEncoding::Text };

/// An HMAC over the query's `data.id`, the request's id and a time. It does not cover the body.
pub(crate) struct MercadoPago;

impl MercadoPago {
    pub(crate) const REQUEST_ID: &str = "x-request-id";

    pub(crate) fn resource(request: &Request<'_>) -> Option<Text> {
        resource(request).map(Text::from)
    }
}

/// The query's `data.id`, which is empty if there is none. `None` means that a handler could read
/// another value than the one that is checked, or that the value could pass for the next part.
fn resource(request: &Request<'_>) -> Option<String> {
    let parameters = form_urlencoded::parse(request.query().unwrap_or_default().as_bytes());
    let mut ids = parameters.filter(|(name, _)| name == "data.id").map(|(_, id)| id);
    let id = ids.next().unwrap_or_default();
    (ids.next().is_none() && !id.contains(';')).then(|| id.into_owned())
}

fn write(resource: &str, request_id: &[u8], timestamp: &[u8], sink: Sink<'_>) {
    let parts = [("id:", resource.as_bytes()), ("request-id:", request_id), ("ts:", timestamp)];
    for (label, value) in parts.into_iter().filter(|(_, value)| !value.is_empty()) {
        [label.as_bytes(), value, b";"].into_iter().for_each(&mut *sink);
    }
}

impl Algorithm for MercadoPago {
    type Key = Mac;

    fn key(&self, secret: &Secret, purpose: Purpose) -> Result<Mac, &'static str> {
        V1.key(secret, purpose)
    }

    fn can_read(&self, layout: &Layout, request: &Request<'_>) -> bool {
        V1.can_read(layout, request)
    }

    /// Its SDKs disagree on whether the id is put in lower case, so both are tried.
    fn matches(&self, key: &Mac, layout: &Layout, found: &Found<'_>) -> bool {
        let Values { request, timestamp, .. } = &found.values;
        let request_id = request.header(Self::REQUEST_ID).unwrap_or_default();
        let mut spellings =
            resource(request).into_iter().flat_map(|id| [id.to_ascii_lowercase(), id]);
        spellings.any(|id| {
            key.matches(V1.signatures(layout, request), |sink| {
                write(&id, request_id, timestamp, sink)
            })
        })
    }

    fn sign(&self, key: &Mac, layout: &Layout, values: &Values<'_>) -> Result<String, SignError> {
        let id = resource(&values.request)
            .ok_or_else(|| SignError::new("the URL may have one data.id, with no semicolon"))?;
        let signature = key.sign(|sink| write(&id, values.id, values.timestamp, sink));
        Ok(layout.entry(&layout.prefix, signature.as_bytes()))
    }
}
