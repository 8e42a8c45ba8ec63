use webhook_core::{Request, Secret, SignError};

use super::{Algorithm, Purpose};
use crate::content::Values;
use crate::encoding::Signature;
use crate::layout::{Found, Layout};
use crate::mac::Mac;
use crate::{Hash, SecretEncoding};

pub(crate) struct Hmac {
    pub(crate) hash: Hash,
    pub(crate) secret: SecretEncoding,
}

impl Hmac {
    pub(super) fn signatures<'a>(
        &self,
        layout: &'a Layout,
        request: &Request<'a>,
    ) -> impl Iterator<Item = Signature> + use<'a> {
        layout.signatures(request, &layout.prefix, self.hash.len()..=self.hash.len())
    }
}

impl Algorithm for Hmac {
    type Key = Mac;

    fn key(&self, secret: &Secret, _: Purpose) -> Result<Mac, &'static str> {
        Ok(Mac::new(self.hash, &self.secret.key(secret)?))
    }

    fn can_read(&self, layout: &Layout, request: &Request<'_>) -> bool {
        self.signatures(layout, request).next().is_some()
    }

    fn matches(&self, key: &Mac, layout: &Layout, found: &Found<'_>) -> bool {
        let signatures = self.signatures(layout, &found.values.request);
        key.matches(signatures, |sink| layout.content.write(&found.values, sink))
    }

    fn sign(&self, key: &Mac, layout: &Layout, values: &Values<'_>) -> Result<String, SignError> {
        let signature = key.sign(|sink| layout.content.write(values, sink));
        Ok(layout.entry(&layout.prefix, signature.as_bytes()))
    }
}
