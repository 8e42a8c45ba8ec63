use std::time::SystemTime;

use webhook_core::{
    Authentic, Checker, Message, Request, Scheme, Secret, SecretError, SignError, Signed, Signer,
    VerifyError,
};

use crate::keyring::Keyring;
use crate::layout::Layout;
use crate::mac::Mac;
use crate::{Hash, SecretEncoding};

/// An HMAC in a header.
#[derive(Debug, Clone)]
pub struct HmacScheme {
    pub(crate) layout: Layout,
    pub(crate) hash: Hash,
    pub(crate) secret: SecretEncoding,
}

struct Keyed {
    scheme: HmacScheme,
    keys: Keyring<Mac>,
}

impl HmacScheme {
    fn keyed(&self, secrets: &[Secret]) -> Result<Box<Keyed>, SecretError> {
        let keys = Keyring::new(secrets, |s| Ok(Mac::new(self.hash, &self.secret.key(s)?)))?;
        Ok(Box::new(Keyed { scheme: self.clone(), keys }))
    }
}

impl Scheme for HmacScheme {
    fn checker(&self, secrets: &[Secret]) -> Result<Box<dyn Checker>, SecretError> {
        Ok(self.keyed(secrets)?)
    }

    fn signer(&self, secrets: &[Secret]) -> Result<Box<dyn Signer>, SecretError> {
        Ok(self.keyed(secrets)?)
    }
}

impl Checker for Keyed {
    fn check(&self, request: &Request<'_>, now: SystemTime) -> Result<Authentic, VerifyError> {
        let HmacScheme { layout, hash, .. } = &self.scheme;
        let found = layout.find(request)?;
        let all = layout.signatures(found.signatures, &layout.prefix);
        let mut rest = all.filter(|signature| signature.as_bytes().len() == hash.len());
        let first = rest.next().ok_or_else(|| layout.unusable(found.signatures))?;
        let is_authentic = self.keys.live(now).any(|key| {
            let signatures = std::iter::once(first).chain(rest.clone());
            key.matches(signatures, |sink| layout.content.write(&found.values, sink))
        });
        is_authentic.then_some(Authentic::new(found.signed_at)).ok_or(VerifyError::BadSignature)
    }
}

impl Signer for Keyed {
    fn sign(&self, message: &Message<'_>) -> Result<Signed, SignError> {
        let layout = &self.scheme.layout;
        self.keys.first_live(message.time)?;
        layout.sign(message, |values| {
            let keys = self.keys.live(message.time);
            let signatures = keys.map(|key| key.sign(|sink| layout.content.write(values, sink)));
            Ok(signatures.map(|mac| layout.entry(&layout.prefix, mac.as_bytes())).collect())
        })
    }
}
