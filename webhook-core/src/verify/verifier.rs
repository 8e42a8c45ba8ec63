use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use serde::de::DeserializeOwned;

use crate::Secret;
use crate::receive::payload::parse_json;
use crate::{
    Answer, Authentic, Checker, Coverage, Fetch, JsonError, Provider, ReplayWindow, Request, Text,
    VerifyError,
};

/// A provider with its secrets. It needs no runtime and no store, and clones are cheap.
#[derive(Clone)]
pub struct Verifier {
    provider: Provider,
    checker: Arc<dyn Checker>,
    window: ReplayWindow,
    pub(crate) secrets: Arc<[Secret]>,
}

impl Verifier {
    pub(crate) fn new(provider: Provider, checker: Box<dyn Checker>, secrets: Vec<Secret>) -> Self {
        Self {
            window: provider.window(),
            provider,
            checker: checker.into(),
            secrets: secrets.into(),
        }
    }

    /// Replaces the provider's default replay window.
    #[must_use]
    pub fn window(mut self, window: ReplayWindow) -> Self {
        self.window = window;
        self
    }

    /// The provider whose rules apply.
    pub fn provider(&self) -> &Provider {
        &self.provider
    }

    pub(crate) fn get_window(&self) -> ReplayWindow {
        self.window
    }

    /// The call that gets this request's key, if the provider's keys are fetched. Give its answer to
    /// [`Request::with_fetched_key`]. A request that names a foreign host is refused here.
    pub fn key_fetch(
        &self,
        request: &Request<'_>,
        now: SystemTime,
    ) -> Result<Option<Fetch>, VerifyError> {
        self.checker.key_fetch(request, now)
    }

    /// Checks the signature, and then the signed time if there is one.
    pub fn verify<'a>(
        &'a self,
        request: &Request<'a>,
        now: SystemTime,
    ) -> Result<Verified<'a>, VerifyError> {
        let authentic = self.checker.check(request, now)?;
        if let Some(signed_at) = authentic.signed_at {
            self.window.check(signed_at, now)?;
        }
        Ok(Verified { verifier: self, request: *request, authentic })
    }
}

impl fmt::Debug for Verifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Verifier")
            .field("provider", &self.provider)
            .field("window", &self.window)
            .finish_non_exhaustive()
    }
}

/// A request that passed [`Verifier::verify`]. There is no other way to get one.
#[derive(Debug, Clone, Copy)]
pub struct Verified<'a> {
    verifier: &'a Verifier,
    pub(crate) request: Request<'a>,
    authentic: Authentic,
}

impl<'a> Verified<'a> {
    /// The body, exactly as received.
    pub fn payload(&self) -> &'a [u8] {
        self.request.body()
    }

    /// Parses the payload's JSON: the body, or the `payload` field of a form.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, JsonError> {
        parse_json(self.request.header("content-type"), self.payload())
    }

    /// The answer to send if the request only tests the endpoint, and so is not an event.
    pub fn handshake(&self) -> Option<Answer> {
        self.verifier.checker.handshake(&self.request, self.authentic)
    }

    /// The call to make before a handshake is answered, where the answer alone confirms nothing.
    pub fn confirmation(&self) -> Option<Fetch> {
        self.verifier.checker.confirmation(&self.request)
    }

    /// The provider's id for the event; in a batch, for the first.
    pub fn event_id(&self) -> Option<Text> {
        let provider = self.verifier.provider();
        provider.read_first(&self.request, provider.event_id()?)
    }

    /// The provider's name for this kind of event; in a batch, for the first.
    pub fn event_type(&self) -> Option<Text> {
        let provider = self.verifier.provider();
        provider.read_first(&self.request, provider.event_type()?)
    }

    /// The time that the signature covered.
    pub fn signed_at(&self) -> Option<SystemTime> {
        self.authentic.signed_at
    }

    /// The replay window that the request passed, if it has a signed time.
    pub(crate) fn window(&self) -> Option<ReplayWindow> {
        self.authentic.signed_at.map(|_| self.verifier.window)
    }

    /// Which parts the signature covered.
    pub fn coverage(&self) -> Coverage {
        self.verifier.provider.coverage()
    }

    /// Which of the secrets matched, counting from 0. It shows when a rotation is over.
    pub fn secret_index(&self) -> usize {
        self.authentic.secret_index()
    }
}
