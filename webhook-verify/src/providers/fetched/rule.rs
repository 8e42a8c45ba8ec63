//! Makes a [`Scheme`] of the steps in which these providers differ.

use std::sync::Arc;
use std::time::SystemTime;

use webhook_core::{
    Answer, Authentic, Checker, ConfigError, Coverage, Fetch, Message, Provider, ProviderBuilder,
    Request, Scheme, Secret, SecretError, SignError, Signed, Signer, Trust, VerifyError,
};

use super::keys::{Algorithm, PrivateKey};
use crate::keyring::Keyring;

/// One provider's signing rule. A value of it holds what the receiver expects.
pub(super) trait Rule: Sized + Send + Sync + 'static {
    const NAME: &str;
    const TRUST: Trust;
    const COVERAGE: Coverage;
    /// The algorithm that it signs with here.
    const ALGORITHM: Algorithm;

    /// Adds the facts that are not about signatures.
    fn describe(provider: ProviderBuilder) -> ProviderBuilder;

    /// Reads the signed parts, and returns the time that they claim.
    fn examine(request: &Request<'_>) -> Result<Option<SystemTime>, VerifyError>;

    /// There is a `credential` if the rule's trust needs a secret and one is live.
    fn key_fetch(
        &self,
        request: &Request<'_>,
        credential: Option<&Secret>,
    ) -> Result<Option<Fetch>, VerifyError>;

    fn check(&self, request: &Request<'_>, now: SystemTime) -> Result<Authentic, VerifyError>;

    fn sign(&self, key: &PrivateKey, message: &Message<'_>) -> Result<Signed, SignError>;

    fn confirmation(&self, _request: &Request<'_>) -> Option<Fetch> {
        None
    }

    fn into_provider(self) -> Result<Provider, ConfigError> {
        build(Some(self))
    }

    fn described() -> Provider {
        build::<Self>(None).expect("the tests build every definition")
    }
}

fn build<R: Rule>(rule: Option<R>) -> Result<Provider, ConfigError> {
    R::describe(Provider::builder(R::NAME, Expecting(rule.map(Arc::new)), R::COVERAGE)).build()
}

/// The document that [`Rule::key_fetch`] asked for.
pub(super) fn fetched_key<'a>(request: &Request<'a>) -> Result<&'a [u8], VerifyError> {
    request.fetched_key().ok_or(untrusted("it has not been fetched"))
}

pub(super) fn untrusted(cause: &'static str) -> VerifyError {
    VerifyError::UntrustedKey(cause.into())
}

/// Refuses a request in which `what` is not the expected one.
pub(super) fn expect(what: &'static str, is_ours: bool) -> Result<(), VerifyError> {
    is_ours.then_some(()).ok_or(VerifyError::OtherReceiver(what))
}

/// It has no rule in the catalogue, which knows no receiver.
struct Expecting<R>(Option<Arc<R>>);

struct Keyed<R, K> {
    rule: Arc<R>,
    keys: Keyring<K>,
}

impl<R: Rule> Expecting<R> {
    fn keyed<K>(&self, keys: Keyring<K>) -> Result<Box<Keyed<R, K>>, SecretError> {
        let rule = self.0.clone().ok_or_else(|| {
            SecretError::new(format!(
                "{0} signs for all its customers alike; say which you are, with providers::fetched::{0}",
                R::NAME
            ))
        })?;
        Ok(Box::new(Keyed { rule, keys }))
    }
}

impl<R: Rule> Scheme for Expecting<R> {
    fn checker(&self, secrets: &[Secret]) -> Result<Box<dyn Checker>, SecretError> {
        Ok(self.keyed(Keyring::new(secrets, |secret| Ok(secret.clone()))?)?)
    }

    fn signer(&self, secrets: &[Secret]) -> Result<Box<dyn Signer>, SecretError> {
        Ok(self.keyed(Keyring::new(secrets, |secret| PrivateKey::read(secret, R::ALGORITHM))?)?)
    }

    fn examine(
        &self,
        request: &Request<'_>,
        problems: &mut Vec<VerifyError>,
    ) -> Option<SystemTime> {
        R::examine(request).map_err(|problem| problems.push(problem)).ok()?
    }

    fn trust(&self) -> Trust {
        R::TRUST
    }
}

impl<R: Rule> Checker for Keyed<R, Secret> {
    fn check(&self, request: &Request<'_>, now: SystemTime) -> Result<Authentic, VerifyError> {
        self.rule.check(request, now)
    }

    fn handshake(&self, request: &Request<'_>, _: Authentic) -> Option<Answer> {
        self.confirmation(request).map(|_| Answer::empty(200))
    }

    fn key_fetch(
        &self,
        request: &Request<'_>,
        now: SystemTime,
    ) -> Result<Option<Fetch>, VerifyError> {
        self.rule.key_fetch(request, self.keys.live(now).next().map(|(_, secret)| secret))
    }

    fn confirmation(&self, request: &Request<'_>) -> Option<Fetch> {
        self.rule.confirmation(request)
    }
}

impl<R: Rule> Signer for Keyed<R, PrivateKey> {
    fn sign(&self, message: &Message<'_>) -> Result<Signed, SignError> {
        self.rule.sign(self.keys.first_live(message.time)?, message)
    }
}
