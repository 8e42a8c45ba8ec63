use p256::ecdsa::signature::hazmat::{PrehashSigner, PrehashVerifier};
use p256::ecdsa::{Signature, SigningKey, VerifyingKey};
use p256::pkcs8::{DecodePrivateKey, DecodePublicKey};
use webhook_core::{Request, Secret, SignError};

use super::{Algorithm, Purpose};
use crate::content::Values;
use crate::encoding::der_key;
use crate::layout::{Found, Layout};
use crate::mac::sha256;

const ONLY_PUBLIC: &str = "cannot sign: that takes a P-256 private key, as PKCS #8 in base64";

/// ECDSA on P-256 with SHA-256, with one signature in DER.
pub(crate) struct Ecdsa;

pub(crate) struct EcdsaKey {
    public: VerifyingKey,
    private: Option<SigningKey>,
}

fn signature(layout: &Layout, header: &[u8]) -> Option<Signature> {
    Signature::from_der(layout.encoding.decode(header)?.as_bytes()).ok()
}

pub(super) fn digest(layout: &Layout, values: &Values<'_>) -> [u8; 32] {
    sha256(|sink| layout.content.write(values, sink))
}

impl Algorithm for Ecdsa {
    type Key = EcdsaKey;

    fn key(&self, secret: &Secret, purpose: Purpose) -> Result<EcdsaKey, &'static str> {
        let der = der_key(secret.expose())?;
        match SigningKey::from_pkcs8_der(&der) {
            Ok(key) => Ok(EcdsaKey { public: *key.verifying_key(), private: Some(key) }),
            Err(_) if purpose == Purpose::Signing => Err(ONLY_PUBLIC),
            Err(_) => match VerifyingKey::from_public_key_der(&der) {
                Ok(public) => Ok(EcdsaKey { public, private: None }),
                Err(_) => Err("is not a P-256 public key; copy the whole verification key"),
            },
        }
    }

    fn can_read(&self, layout: &Layout, request: &Request<'_>) -> bool {
        layout.signature.read(request).is_ok_and(|header| signature(layout, header).is_some())
    }

    fn matches(&self, key: &EcdsaKey, layout: &Layout, found: &Found<'_>) -> bool {
        signature(layout, found.header).is_some_and(|signature| {
            key.public.verify_prehash(&digest(layout, &found.values), &signature).is_ok()
        })
    }

    fn sign(
        &self,
        key: &EcdsaKey,
        layout: &Layout,
        values: &Values<'_>,
    ) -> Result<String, SignError> {
        let signature: Signature = (key.private.as_ref())
            .and_then(|key| key.sign_prehash(&digest(layout, values)).ok())
            .ok_or_else(|| SignError::new(format!("the secret {ONLY_PUBLIC}")))?;
        Ok(layout.entry("", signature.to_der().as_bytes()))
    }
}
