//! The requests that test an endpoint and carry no signature.

use std::io;
use std::sync::Arc;
use std::time::SystemTime;

use super::{Secrets, Source};
use crate::{Answer, Request, Secret, VerifyError};

pub(super) type SecretTaker = dyn Fn(Secret) -> io::Result<()> + Send + Sync;

impl Source {
    /// Takes the token that Notion sends when you subscribe, which is the key of all its later
    /// requests. Anyone can send one, so show it to an operator and never adopt it unasked.
    #[must_use]
    pub fn on_offered_secret(
        mut self,
        take: impl Fn(Secret) -> io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        self.secret_taker = Some(Arc::new(take));
        self
    }

    /// Returns what the log may say about it.
    fn hand_over(&self, secret: Secret) -> String {
        let outcome = match self.secret_taker.as_ref().map(|take| take(secret)) {
            Some(Ok(())) => "it was saved; if you have just subscribed, enter it at the provider, \
                             and once that has taken it, make it this source's secret"
                .into(),
            Some(Err(error)) => format!("it could not be saved: {error}"),
            None => "it was dropped; if you have just subscribed, set verification_token_to \
                     (Source::on_offered_secret in the library) and have the token sent again"
                .into(),
        };
        format!("a request brought a verification token, and {outcome}")
    }

    /// Whether the request only asks if anything is served here.
    pub(super) fn is_bare_probe(&self, request: &Request<'_>) -> bool {
        let provider = self.provider();
        let is_signed =
            || provider.secret_headers().iter().any(|name| request.header(name).is_some());
        // Such a request may be an event whose signature a proxy has dropped, and must not get 200.
        let has_content = || provider.methods().contains(&"GET") && request.query().is_some();
        self.answers_probes
            && match request.method() {
                "HEAD" => true,
                "GET" => !is_signed() && !has_content(),
                _ => false,
            }
    }

    /// `None` means that the request is no such test, and must be verified.
    pub(super) fn answer_unsigned(
        &self,
        request: &Request<'_>,
        now: SystemTime,
    ) -> Option<Result<Answer, VerifyError>> {
        if self.is_bare_probe(request) {
            return Some(Ok(Answer::empty(200).for_anyone()));
        }
        let is_live = |secret: &&Secret| {
            !secret.expose().is_empty() && secret.expiry().is_none_or(|end| now < end)
        };
        let secrets = match &self.secrets {
            Secrets::Fixed(verifier, _) => &verifier.secrets[..],
            Secrets::LookedUp(..) => &[],
        };
        let rules = &self.provider().0;
        if let Some(answer) = rules.probe.and_then(|it| it(request, secrets.iter().find(is_live))) {
            return Some(Ok(answer.without_secret(|it| self.hand_over(it)).for_anyone()));
        }
        let answer = rules.challenge.as_ref().filter(|_| request.method() == "GET")?;
        Some(match self.verify_token.as_ref().filter(is_live) {
            Some(token) => answer(request, token),
            None => Err(VerifyError::MissingHeader("the source's verify token".into())),
        })
    }
}
