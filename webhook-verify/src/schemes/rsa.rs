use base64::prelude::*;
use rsa::pkcs8::{DecodePrivateKey, DecodePublicKey};
use rsa::traits::PublicKeyParts;
use rsa::{PrivateKey, PublicKey};
use sha2::Sha256;
use webhook_core::{Request, Secret, SignError};

use super::ecdsa::digest;
use super::{Algorithm, Purpose};
use crate::content::Values;
use crate::encoding::der_key;
use crate::layout::{Found, Layout};

const ONLY_PUBLIC: &str = "cannot sign: that takes an RSA private key, as PKCS #8 in PEM or base64";
/// In bytes, for 2048 bits.
const SMALLEST_KEY: usize = 256;

/// RSA PKCS #1 v1.5 with SHA-256, with one signature in base64. Signing is for tests only.
pub(crate) struct Rsa;

pub(crate) struct RsaKey {
    public: PublicKey,
    private: Option<PrivateKey>,
}

fn signature(header: &[u8]) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(header).ok().filter(|bytes| bytes.len() >= SMALLEST_KEY)
}

impl Algorithm for Rsa {
    type Key = RsaKey;

    fn key(&self, secret: &Secret, purpose: Purpose) -> Result<RsaKey, &'static str> {
        let der = der_key(secret.expose())?;
        let key = match PrivateKey::from_pkcs8_der(&der) {
            Ok(key) => RsaKey { public: key.to_public_key(), private: Some(key) },
            Err(_) if purpose == Purpose::Signing => return Err(ONLY_PUBLIC),
            Err(_) => match PublicKey::from_public_key_der(&der) {
                Ok(public) => RsaKey { public, private: None },
                Err(_) => return Err("is not an RSA public key; copy the whole PEM block"),
            },
        };
        if key.public.size() < SMALLEST_KEY {
            Err("is an RSA key of under 2048 bits")
        } else {
            Ok(key)
        }
    }

    fn can_read(&self, layout: &Layout, request: &Request<'_>) -> bool {
        layout.signature.read(request).is_ok_and(|header| signature(header).is_some())
    }

    fn matches(&self, key: &RsaKey, layout: &Layout, found: &Found<'_>) -> bool {
        signature(found.header).is_some_and(|signature| {
            let digest = digest(layout, &found.values);
            key.public.pkcs1v15_verify_prehash::<Sha256>(&digest, &signature).is_ok()
        })
    }

    fn sign(
        &self,
        key: &RsaKey,
        layout: &Layout,
        values: &Values<'_>,
    ) -> Result<String, SignError> {
        let signature = (key.private.as_ref())
            .and_then(|key| key.pkcs1v15_sign_prehash::<Sha256>(&digest(layout, values)).ok())
            .ok_or_else(|| SignError::new(format!("the secret {ONLY_PUBLIC}")))?;
        Ok(layout.entry("", &signature))
    }
}
