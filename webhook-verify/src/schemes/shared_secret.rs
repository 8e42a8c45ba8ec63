//! The algorithms for which both sides hold the same secret.

use webhook_core::{Secret, SignError};

use super::{Algorithm, Purpose};
use crate::content::Values;
use crate::encoding::Signature;
use crate::layout::{Found, Layout};
use crate::mac::{Mac, is_same_token};
use crate::{Hash, SecretEncoding};

pub(crate) struct Hmac {
    pub(crate) hash: Hash,
    pub(crate) secret: SecretEncoding,
}

impl Hmac {
    fn signatures<'a>(
        &self,
        layout: &'a Layout,
        header: &'a [u8],
    ) -> impl Iterator<Item = Signature> {
        layout.signatures(header, &layout.prefix, self.hash.len()..=self.hash.len())
    }
}

impl Algorithm for Hmac {
    type Key = Mac;

    fn key(&self, secret: &Secret, _: Purpose) -> Result<Mac, &'static str> {
        Ok(Mac::new(self.hash, &self.secret.key(secret)?))
    }

    fn can_read(&self, layout: &Layout, header: &[u8]) -> bool {
        self.signatures(layout, header).next().is_some()
    }

    fn matches(&self, key: &Mac, layout: &Layout, found: &Found<'_>) -> bool {
        let signatures = self.signatures(layout, found.signatures);
        key.matches(signatures, |sink| layout.content.write(&found.values, sink))
    }

    fn sign(&self, key: &Mac, layout: &Layout, values: &Values<'_>) -> Result<String, SignError> {
        let signature = key.sign(|sink| layout.content.write(values, sink));
        Ok(layout.entry(&layout.prefix, signature.as_bytes()))
    }
}

/// No signature at all: the header holds the secret itself.
pub(crate) struct Token;

impl Algorithm for Token {
    type Key = Secret;

    fn key(&self, secret: &Secret, _: Purpose) -> Result<Secret, &'static str> {
        let key = SecretEncoding::Text.key(secret)?;
        let token = std::str::from_utf8(&key).map_err(|_| "is not text")?;
        Ok(Secret::new(token.replace(['\r', '\n'], "")))
    }

    fn can_read(&self, _: &Layout, _: &[u8]) -> bool {
        true
    }

    fn matches(&self, key: &Secret, _: &Layout, found: &Found<'_>) -> bool {
        !found.signatures.is_empty() && is_same_token(found.signatures, key.expose().as_bytes())
    }

    fn sign(&self, key: &Secret, _: &Layout, _: &Values<'_>) -> Result<String, SignError> {
        Ok(key.expose().to_owned())
    }
}
