use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use webhook_core::{Request, Secret, SignError};

use super::{Algorithm, Purpose};
use crate::content::Values;
use crate::encoding::base64_key;
use crate::layout::{Found, Layout};

/// Each Ed25519 signature costs a pass over the body and a curve operation, so only this many of
/// a header's are tried, for each key. Svix sends no more.
const MOST_SIGNATURES: usize = 11;
const ONLY_PUBLIC: &str = "is a public key, which cannot sign; a private key starts with \"whsk_\"";

pub(crate) struct Ed25519 {
    pub(crate) prefix: &'static str,
}

pub(crate) struct Ed25519Key {
    public: VerifyingKey,
    private: Option<SigningKey>,
}

impl Ed25519 {
    fn signatures<'a>(
        &self,
        layout: &'a Layout,
        request: &Request<'a>,
    ) -> impl Iterator<Item = Signature> + use<'a> {
        let decoded =
            layout.signatures(request, self.prefix, Signature::BYTE_SIZE..=Signature::BYTE_SIZE);
        decoded
            .filter_map(|bytes| Signature::from_slice(bytes.as_bytes()).ok())
            .take(MOST_SIGNATURES)
    }
}

/// Reads a 32-byte seed, or the seed and the public key as Svix writes them.
fn private_key(base64: &str) -> Result<SigningKey, &'static str> {
    let bytes = base64_key(base64)?;
    let key = match bytes.as_slice().try_into() {
        Ok(pair) => SigningKey::from_keypair_bytes(pair),
        Err(_) => SigningKey::try_from(bytes.as_slice()),
    };
    key.map_err(|_| "is not an Ed25519 private key of 32 bytes, or a key pair of 64")
}

fn public_key(text: &str) -> Result<VerifyingKey, &'static str> {
    let bytes = match text.strip_prefix("whpk_") {
        Some(base64) => base64_key(base64)?,
        None => hex::decode(text).map_err(|_| "is not a public key of 64 hex digits")?,
    };
    // Anyone can sign for a weak key.
    let key = VerifyingKey::try_from(bytes.as_slice()).ok().filter(|key| !key.is_weak());
    key.ok_or("is not an Ed25519 public key of 32 bytes")
}

impl Algorithm for Ed25519 {
    type Key = Ed25519Key;

    fn key(&self, secret: &Secret, purpose: Purpose) -> Result<Ed25519Key, &'static str> {
        match secret.expose().strip_prefix("whsk_").map(private_key).transpose()? {
            Some(key) => Ok(Ed25519Key { public: key.verifying_key(), private: Some(key) }),
            None if purpose == Purpose::Signing => Err(ONLY_PUBLIC),
            None => Ok(Ed25519Key { public: public_key(secret.expose())?, private: None }),
        }
    }

    fn can_read(&self, layout: &Layout, request: &Request<'_>) -> bool {
        self.signatures(layout, request).next().is_some()
    }

    fn matches(&self, key: &Ed25519Key, layout: &Layout, found: &Found<'_>) -> bool {
        self.signatures(layout, &found.values.request).any(|signature| {
            key.public.verify_stream(&signature).is_ok_and(|mut verifier| {
                layout.content.write(&found.values, &mut |piece| verifier.update(piece));
                verifier.finalize_and_verify().is_ok()
            })
        })
    }

    fn sign(
        &self,
        key: &Ed25519Key,
        layout: &Layout,
        values: &Values<'_>,
    ) -> Result<String, SignError> {
        let key = key
            .private
            .as_ref()
            .ok_or_else(|| SignError::new(format!("the secret {ONLY_PUBLIC}")))?;
        let mut text = Vec::new();
        layout.content.write(values, &mut |piece| text.extend_from_slice(piece));
        Ok(layout.entry(self.prefix, &key.sign(&text).to_bytes()))
    }
}
