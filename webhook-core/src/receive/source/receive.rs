//! What a source does with a request.

use std::time::SystemTime;

use super::{Reception, Refusal, Secrets, Source, TenantSecrets};
use crate::{Answer, Request, RequestId, Secret, VerifyError};

impl Source {
    /// Checks the method, media type, encoding and size. It needs no body, so a server can
    /// refuse a request before reading one.
    pub fn screen(&self, request: &Request<'_>) -> Result<(), Refusal> {
        let provider = self.provider();
        if !provider.methods().contains(&request.method()) {
            return Err(Refusal::Method);
        }
        if request.media_type().is_some_and(|sent| !provider.takes(sent)) {
            return Err(Refusal::MediaType);
        }
        let encoding = request.header("content-encoding").unwrap_or_default();
        if !encoding.is_empty() && !encoding.eq_ignore_ascii_case(b"identity") {
            return Err(Refusal::Encoding);
        }
        let declared = request.header("content-length");
        let declared = declared.and_then(|text| std::str::from_utf8(text).ok()?.parse().ok());
        if declared.unwrap_or(0).max(request.body().len() as u64) > self.max_body as u64 {
            return Err(Refusal::TooLarge { limit: self.max_body });
        }
        Ok(())
    }

    /// Screens and verifies a request, and reads its events. It waits only for a lookup, and
    /// never refuses an authentic request for its content.
    pub async fn receive(
        &self,
        request: &Request<'_>,
        request_id: &RequestId,
        now: SystemTime,
    ) -> Result<Reception, Refusal> {
        self.screen(request)?;
        if let Some(answer) = self.answer_challenge(request, now) {
            return Ok(Reception::Handshake(answer?));
        }
        let request = &match (&self.public_url, request.public_url()) {
            (Some(url), None) => request.with_public_url(url),
            _ => *request,
        };
        let looked_up;
        let (verifier, tenant) = match &self.secrets {
            Secrets::Fixed(verifier, tenant) => (verifier, tenant),
            Secrets::LookedUp(lookup, window) => {
                let found = lookup.lookup(request).await.map_err(Refusal::LookupFailed)?;
                let TenantSecrets { tenant, secrets } = found.ok_or(Refusal::UnknownSender)?;
                let verifier = self.provider().verifier(secrets);
                let verifier = verifier.map_err(|error| Refusal::LookupFailed(error.into()))?;
                looked_up = (verifier.window(*window), tenant);
                (&looked_up.0, &looked_up.1)
            }
        };
        let verified = verifier.verify(request, now)?;
        Ok(match verified.handshake() {
            Some(answer) => Reception::Handshake(answer),
            None => Reception::Events(self.reader.read(&verified, tenant, request_id)),
        })
    }

    fn answer_challenge(
        &self,
        request: &Request<'_>,
        now: SystemTime,
    ) -> Option<Result<Answer, VerifyError>> {
        let answer = self.provider().0.challenge.as_ref().filter(|_| request.method() == "GET")?;
        let is_live = |token: &&Secret| {
            !token.expose().is_empty() && token.expiry().is_none_or(|end| now < end)
        };
        Some(match self.verify_token.as_ref().filter(is_live) {
            Some(token) => answer(request, token),
            None => Err(VerifyError::MissingHeader("the source's verify token".into())),
        })
    }
}
