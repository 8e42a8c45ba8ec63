//! The signing rules. [`InHeader`] serves every provider whose signed text a template describes.

mod adyen;
mod braintree;
mod credential;
#[cfg(feature = "asymmetric")]
mod ecdsa;
#[cfg(feature = "asymmetric")]
mod ed25519;
mod hmac;
mod in_header;
mod linear;
mod mailgun;
mod mercadopago;
mod netlify;
#[cfg(feature = "asymmetric")]
mod rsa;
mod standard;
mod twilio;

use std::sync::Arc;
use std::time::SystemTime;

use webhook_core::{
    Answer, Authentic, Checker, Message, Request, Scheme, Secret, SecretError, SignError, Signed,
    Signer, VerifyError,
};

pub(crate) use self::adyen::Adyen;
pub(crate) use self::braintree::Braintree;
pub(crate) use self::credential::Credential;
pub(crate) use self::hmac::Hmac;
pub(crate) use self::in_header::{Algorithm, InHeader};
pub(crate) use self::linear::Linear;
pub(crate) use self::mailgun::Mailgun;
pub(crate) use self::mercadopago::MercadoPago;
pub(crate) use self::netlify::Netlify;
pub(crate) use self::standard::Standard;
pub(crate) use self::twilio::Twilio;
#[cfg(feature = "asymmetric")]
pub(crate) use self::{ecdsa::Ecdsa, ed25519::Ed25519, rsa::Rsa};
use crate::keyring::Keyring;

/// What a key is prepared for. A public key cannot sign.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Checking,
    Signing,
}

/// A [`Scheme`] that leaves the keeping of its keys to a [`Keyring`].
pub(crate) trait Rule: Sized + Send + Sync + 'static {
    type Key: Send + Sync + 'static;

    /// Fails with the end of a sentence about the secret.
    fn key(&self, secret: &Secret, purpose: Purpose) -> Result<Self::Key, &'static str>;

    fn check(
        &self,
        keys: &Keyring<Self::Key>,
        request: &Request<'_>,
        now: SystemTime,
    ) -> Result<Authentic, VerifyError>;

    fn sign(&self, keys: &Keyring<Self::Key>, message: &Message<'_>) -> Result<Signed, SignError>;

    fn examine(&self, request: &Request<'_>, problems: &mut Vec<VerifyError>)
    -> Option<SystemTime>;

    /// Answers a handshake that `_key` has verified.
    fn handshake(&self, _key: &Self::Key, _request: &Request<'_>) -> Option<Answer> {
        None
    }

    fn into_scheme(self) -> impl Scheme {
        Keyless(Arc::new(self))
    }
}

struct Keyless<R>(Arc<R>);

struct Keyed<R: Rule> {
    rule: Arc<R>,
    keys: Keyring<R::Key>,
}

impl<R: Rule> Keyless<R> {
    fn keyed(&self, secrets: &[Secret], purpose: Purpose) -> Result<Box<Keyed<R>>, SecretError> {
        let keys = Keyring::new(secrets, |secret| self.0.key(secret, purpose))?;
        Ok(Box::new(Keyed { rule: self.0.clone(), keys }))
    }
}

impl<R: Rule> Scheme for Keyless<R> {
    fn checker(&self, secrets: &[Secret]) -> Result<Box<dyn Checker>, SecretError> {
        Ok(self.keyed(secrets, Purpose::Checking)?)
    }

    fn signer(&self, secrets: &[Secret]) -> Result<Box<dyn Signer>, SecretError> {
        Ok(self.keyed(secrets, Purpose::Signing)?)
    }

    fn examine(
        &self,
        request: &Request<'_>,
        problems: &mut Vec<VerifyError>,
    ) -> Option<SystemTime> {
        self.0.examine(request, problems)
    }
}

impl<R: Rule> Checker for Keyed<R> {
    fn check(&self, request: &Request<'_>, now: SystemTime) -> Result<Authentic, VerifyError> {
        self.rule.check(&self.keys, request, now)
    }

    fn handshake(&self, request: &Request<'_>, authentic: Authentic) -> Option<Answer> {
        self.rule.handshake(self.keys.get(authentic.secret_index())?, request)
    }
}

impl<R: Rule> Signer for Keyed<R> {
    fn sign(&self, message: &Message<'_>) -> Result<Signed, SignError> {
        self.rule.sign(&self.keys, message)
    }
}

/// A message whose signature lives in this new body.
pub(crate) fn signed_in_body(body: String) -> Signed {
    let mut signed = Signed::new(Vec::new());
    signed.body = Some(body.into_bytes());
    signed
}
