//! Compact JSON Web Signatures (RFC 7515) under one fixed algorithm, and the keys that check them.
//!
//! Only the three parts are split here: AWS-LC checks the signature, and serde reads the JSON. The
//! `jsonwebtoken` crate does not fit a library. It picks its cryptography by Cargo features, and
//! panics once an application turns on the other backend. It also judges times by the system's
//! clock, so every claim would still be checked by our own rules.

use aws_lc_rs::signature::RsaPublicKeyComponents;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;
use webhook_core::{SignError, VerifyError};

use super::is_plain_name;
use super::keys::{Algorithm, PrivateKey, PublicKey};
use crate::layout::Header;

/// A token that is well formed and not yet verified.
pub(super) struct Token<'a, C> {
    pub(super) claims: C,
    /// The header and the claims, as they were signed.
    pub(super) signed: &'a str,
    header: TokenHeader,
    signature: Vec<u8>,
    algorithm: Algorithm,
    place: &'a Header,
}

#[derive(Deserialize)]
struct TokenHeader {
    alg: String,
    kid: Option<String>,
    x5c: Option<[String; 3]>,
    crit: Option<IgnoredAny>,
}

impl<'a, C: DeserializeOwned> Token<'a, C> {
    pub(super) fn parse(
        text: &'a [u8],
        algorithm: Algorithm,
        place: &'a Header,
    ) -> Result<Self, VerifyError> {
        let split = || {
            let (signed, signature) = str::from_utf8(text).ok()?.rsplit_once('.')?;
            let (header, claims) = signed.split_once('.')?;
            Some((signed, header, claims, BASE64.decode(signature).ok()?))
        };
        let (signed, header, claims, signature) =
            split().ok_or_else(|| place.malformed("it is not a JWS of three parts"))?;
        let header: TokenHeader =
            decode(header).ok_or_else(|| place.malformed("its header is not the provider's"))?;
        if header.alg != name(algorithm) || header.crit.is_some() {
            return Err(place.malformed("it names an algorithm that the provider does not use"));
        }
        let claims =
            decode(claims).ok_or_else(|| place.malformed("its claims are not the provider's"))?;
        Ok(Self { claims, signed, header, signature, algorithm, place })
    }

    pub(super) fn key_id(&self) -> Result<&str, VerifyError> {
        let id = self.header.kid.as_deref().filter(|id| is_plain_name(id));
        id.ok_or_else(|| self.place.malformed("it has no usable kid"))
    }

    /// The three certificates that it brings, in base64.
    pub(super) fn chain(&self) -> Result<&[String; 3], VerifyError> {
        self.header.x5c.as_ref().ok_or_else(|| self.place.malformed("it has no x5c"))
    }

    pub(super) fn verify(&self, key: &PublicKey) -> Result<(), VerifyError> {
        key.verify(self.algorithm, self.signed.as_bytes(), &self.signature)
    }
}

/// The JSON inside a JWS, with **no check** of its signature.
///
/// It is for the parts of an event that has been verified: Apple's `signedPayload`, and the
/// `signedTransactionInfo` and `signedRenewalInfo` within that.
pub fn unverified_claims(jws: &str) -> Option<Vec<u8>> {
    BASE64.decode(jws.split('.').nth(1)?).ok()
}

/// Makes a token whose header has this one member besides the algorithm.
pub(super) fn sign(
    key: &PrivateKey,
    algorithm: Algorithm,
    (member, value): (&str, Value),
    claims: &Value,
) -> Result<String, SignError> {
    let header = serde_json::json!({ "alg": name(algorithm), member: value });
    let signed = [&header, claims].map(|part| BASE64.encode(part.to_string())).join(".");
    Ok(format!("{signed}.{}", BASE64.encode(key.sign(signed.as_bytes())?)))
}

fn name(algorithm: Algorithm) -> &'static str {
    match algorithm {
        Algorithm::RsaSha1 => "RS1",
        Algorithm::RsaSha256 => "RS256",
        Algorithm::EcdsaSha256 => "ES256",
    }
}

fn decode<T: DeserializeOwned>(part: &str) -> Option<T> {
    serde_json::from_slice(&BASE64.decode(part).ok()?).ok()
}

/// A public JSON Web Key (RFC 7517).
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Jwk {
    pub(super) kid: String,
    /// Plaid's own member, in seconds since 1970.
    pub(super) expired_at: Option<i64>,
    kty: String,
    crv: String,
    n: String,
    e: String,
    x: String,
    y: String,
}

impl Jwk {
    pub(super) fn key(&self) -> Option<PublicKey> {
        const UNCOMPRESSED: u8 = 4;
        let bytes = |text: &str| BASE64.decode(text.trim_end_matches('=')).ok();
        match (self.kty.as_str(), self.crv.as_str()) {
            ("RSA", _) => Some(PublicKey::Rsa(RsaPublicKeyComponents {
                n: bytes(&self.n)?,
                e: bytes(&self.e)?,
            })),
            ("EC", "P-256") => Some(PublicKey::Encoded(
                [vec![UNCOMPRESSED], bytes(&self.x)?, bytes(&self.y)?].concat(),
            )),
            _ => None,
        }
    }
}
