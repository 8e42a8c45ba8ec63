//! What a source does with a request.

use std::borrow::Cow;
use std::time::SystemTime;

use super::{Reception, Refusal, Secrets, Source, TenantSecrets};
use crate::{Answer, Request, RequestId, Secret, SecretId, Tenant, Verifier};

const COMPRESSIONS: [&str; 12] = [
    "br", "bzip2", "compress", "dcb", "dcz", "deflate", "gzip", "lz4", "lzma", "snappy", "xz",
    "zstd",
];

impl Source {
    /// Checks the method, media type, encoding and size. It needs no body, so a server can
    /// refuse a request before reading one.
    pub fn screen(&self, request: &Request<'_>) -> Result<(), Refusal> {
        let provider = self.provider();
        if !provider.methods().contains(&request.method()) && !self.is_bare_probe(request) {
            return Err(Refusal::Method);
        }
        if request.media_type().is_some_and(|sent| !provider.takes(sent)) {
            return Err(Refusal::MediaType);
        }
        if is_compressed(request) {
            return Err(Refusal::Encoding);
        }
        let declared = request.header("content-length");
        let declared = declared.and_then(|text| std::str::from_utf8(text).ok()?.parse().ok());
        if declared.unwrap_or(0).max(request.body().len() as u64) > self.max_body as u64 {
            return Err(Refusal::TooLarge { limit: self.max_body });
        }
        Ok(())
    }

    /// Screens and verifies a request, and reads its events. It waits only for a lookup or a
    /// key, and refuses an authentic request for its content only as [`Source::require`] says.
    pub async fn receive(
        &self,
        request: &Request<'_>,
        request_id: &RequestId,
        now: SystemTime,
    ) -> Result<Reception, Refusal> {
        self.screen(request)?;
        if let Some(answer) = self.answer_unsigned(request, now) {
            return Ok(Reception::Handshake(answer?));
        }
        let request = &self.with_public_url(*request);
        let (verifier, tenant) = self.verifier_for(request).await?;
        let key = self.resolve(&verifier, request, now).await?;
        let request = &request.with_fetched_key(key.as_deref());
        let verified = verifier.verify(request, now)?;
        if let Some(answer) = verified.handshake() {
            self.confirm(verified.confirmation()).await?;
            return Ok(Reception::Handshake(answer));
        }
        if !self.meets_requirements(request) {
            // The test comes before the subscription that the source is going to require. Its header
            // is not signed, but it gains a forger nothing, since nothing is stored.
            let test = self.provider().0.shared_key_test.and_then(|name| request.header(name));
            return match test {
                Some(b"true") => Ok(Reception::Handshake(Answer::empty(200).for_anyone())),
                _ => Err(Refusal::NotOurs),
            };
        }
        let (mut arrivals, index) =
            (self.reader.read(&verified, &tenant, request_id, now), verified.secret_index());
        if let Some(secret) = verifier.secrets.get(index).filter(|_| verifier.secrets.len() > 1) {
            let id = SecretId::of(self.name(), secret);
            arrivals.iter_mut().for_each(|arrival| arrival.envelope.note_secret(index + 1, id));
        }
        Ok(Reception::Events(arrivals))
    }

    /// The request and the secrets as [`Source::receive`] checks them, for a diagnosis.
    #[doc(hidden)]
    pub async fn as_checked<'a>(
        &'a self,
        request: Request<'a>,
    ) -> Result<(Request<'a>, Vec<Secret>), Refusal> {
        let request = self.with_public_url(request);
        Ok((request, self.verifier_for(&request).await?.0.secrets.to_vec()))
    }

    /// The ids of its secrets, in order. There are none if it looks them up.
    #[doc(hidden)]
    pub fn secret_ids(&self) -> Vec<SecretId> {
        let Secrets::Fixed(verifier, _) = &self.secrets else { return Vec::new() };
        verifier.secrets.iter().map(|secret| SecretId::of(self.name(), secret)).collect()
    }

    fn with_public_url<'a>(&'a self, request: Request<'a>) -> Request<'a> {
        match (&self.public_url, request.public_url()) {
            (Some(url), None) => request.with_public_url(url),
            _ => request,
        }
    }

    async fn verifier_for(
        &self,
        request: &Request<'_>,
    ) -> Result<(Cow<'_, Verifier>, Cow<'_, Tenant>), Refusal> {
        match &self.secrets {
            Secrets::Fixed(verifier, tenant) => {
                Ok((Cow::Borrowed(verifier), Cow::Borrowed(tenant)))
            }
            Secrets::LookedUp(lookup, window) => {
                let found = lookup.lookup(request).await.map_err(Refusal::LookupFailed)?;
                let TenantSecrets { tenant, secrets } = found.ok_or(Refusal::UnknownSender)?;
                let verifier = self.provider().verifier(secrets);
                let verifier = verifier.map_err(|error| Refusal::LookupFailed(error.into()))?;
                Ok((Cow::Owned(verifier.window(*window)), Cow::Owned(tenant)))
            }
        }
    }

    fn meets_requirements(&self, request: &Request<'_>) -> bool {
        self.requirements.iter().all(|(field, values)| {
            field.read(request).is_some_and(|sent| values.iter().any(|it| it == sent.as_str()))
        })
    }
}

/// Some senders put a character set in `Content-Encoding`, and their bodies are plain.
fn is_compressed(request: &Request<'_>) -> bool {
    let mut codings =
        request.header_lines("content-encoding").flat_map(|it| it.split(|&b| b == b','));
    codings.any(|coding| {
        let coding = coding.trim_ascii().to_ascii_lowercase();
        let coding = coding.strip_prefix(b"x-").unwrap_or(&coding);
        COMPRESSIONS.iter().any(|known| known.as_bytes() == coding)
    })
}
