use std::time::SystemTime;

use webhook_core::{Answer, Authentic, Message, Request, Secret, SignError, Signed, VerifyError};

use super::{Purpose, Rule};
use crate::content::Values;
use crate::keyring::Keyring;
use crate::layout::{Found, Layout};
use crate::query;

/// The mathematics of a signature that a [`Layout`] places.
pub(crate) trait Algorithm: Send + Sync + 'static {
    type Key: Send + Sync + 'static;

    /// Fails with the end of a sentence about the secret.
    fn key(&self, secret: &Secret, purpose: Purpose) -> Result<Self::Key, &'static str>;

    /// Whether the header holds a signature of a version and shape that could match.
    fn can_read(&self, layout: &Layout, request: &Request<'_>) -> bool;

    /// What is wrong with a header that it cannot read.
    fn complaint(&self, layout: &Layout, request: &Request<'_>) -> &'static str {
        layout.complaint(request)
    }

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

    fn unreadable(&self, request: &Request<'_>) -> Option<VerifyError> {
        let Self { layout, algorithm, .. } = self;
        let malformed = || layout.signature.malformed(algorithm.complaint(layout, request));
        (!algorithm.can_read(layout, request)).then(malformed)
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
        let check = |request: &Request<'_>| {
            let found = self.layout.find(request)?;
            keys.authenticate(now, found.signed_at, |key| {
                self.algorithm.matches(key, &self.layout, &found)
            })
        };
        check(request).or_else(|error| {
            if error != VerifyError::BadSignature {
                return Err(error);
            }
            let signs_url = self.layout.content.has_url();
            let registered = signs_url.then(|| query::as_registered(request)).flatten();
            let passed =
                registered.and_then(|it| check(&request.with_target(&format!("?{it}"))).ok());
            passed.ok_or_else(|| self.unreadable(request).unwrap_or(error))
        })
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
        problems.extend(header.and_then(|_| self.unreadable(request)));
        self.layout.examine(request, problems)
    }

    fn handshake(&self, key: &A::Key, request: &Request<'_>) -> Option<Answer> {
        self.handshake?(key, request)
    }
}
