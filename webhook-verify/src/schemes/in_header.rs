use std::time::SystemTime;

use webhook_core::{Answer, Authentic, Message, Request, Secret, SignError, Signed, VerifyError};

use super::{Purpose, Rule};
use crate::content::Values;
use crate::keyring::Keyring;
use crate::layout::{Found, Layout};

/// The mathematics of a signature that a [`Layout`] places.
pub(crate) trait Algorithm: Send + Sync + 'static {
    type Key: Send + Sync + 'static;

    /// Fails with the end of a sentence about the secret.
    fn key(&self, secret: &Secret, purpose: Purpose) -> Result<Self::Key, &'static str>;

    /// Whether the header holds a signature of a version and shape that could match.
    fn can_read(&self, layout: &Layout, header: &[u8]) -> bool;

    fn matches(&self, key: &Self::Key, layout: &Layout, found: &Found<'_>) -> bool;

    /// One entry of the signature header.
    fn sign(
        &self,
        key: &Self::Key,
        layout: &Layout,
        values: &Values<'_>,
    ) -> Result<String, SignError>;
}

type Handshake<K> = fn(&K, &Request<'_>) -> Option<Answer>;

/// Signatures in a header, over text that a template describes.
pub(crate) struct InHeader<A: Algorithm> {
    pub(crate) layout: Layout,
    algorithm: A,
    handshake: Option<Handshake<A::Key>>,
}

impl<A: Algorithm> InHeader<A> {
    pub(crate) fn new(layout: Layout, algorithm: A) -> Self {
        Self { layout, algorithm, handshake: None }
    }

    pub(crate) fn with_handshake(self, handshake: Handshake<A::Key>) -> Self {
        Self { handshake: Some(handshake), ..self }
    }

    fn unreadable(&self, header: &[u8]) -> Option<VerifyError> {
        (!self.algorithm.can_read(&self.layout, header)).then(|| self.layout.unusable(header))
    }
}

impl<A: Algorithm> Rule for InHeader<A> {
    type Key = A::Key;

    fn key(&self, secret: &Secret, purpose: Purpose) -> Result<A::Key, &'static str> {
        self.algorithm.key(secret, purpose)
    }

    fn check(
        &self,
        keys: &Keyring<A::Key>,
        request: &Request<'_>,
        now: SystemTime,
    ) -> Result<Authentic, VerifyError> {
        let found = self.layout.find(request)?;
        keys.authenticate(now, found.signed_at, |key| {
            self.algorithm.matches(key, &self.layout, &found)
        })
        .map_err(|mismatch| self.unreadable(found.signatures).unwrap_or(mismatch))
    }

    fn sign(&self, keys: &Keyring<A::Key>, message: &Message<'_>) -> Result<Signed, SignError> {
        keys.first_live(message.time)?;
        self.layout.sign(message, |values| {
            let live = keys.live(message.time);
            live.map(|(_, key)| self.algorithm.sign(key, &self.layout, values)).collect()
        })
    }

    fn examine(
        &self,
        request: &Request<'_>,
        problems: &mut Vec<VerifyError>,
    ) -> Option<SystemTime> {
        let header = self.layout.signature.read(request).ok();
        problems.extend(header.and_then(|header| self.unreadable(header)));
        self.layout.examine(request, problems)
    }

    fn handshake(&self, key: &A::Key, request: &Request<'_>) -> Option<Answer> {
        self.handshake?(key, request)
    }
}
