//! How signatures and secrets are written as text.

use std::borrow::Cow;

use base64::Engine;
use base64::alphabet::{STANDARD, URL_SAFE};
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use serde::Deserialize;
use webhook_core::Secret;

const LENIENT: GeneralPurposeConfig = GeneralPurposeConfig::new()
    .with_decode_padding_mode(DecodePaddingMode::Indifferent)
    .with_decode_allow_trailing_bits(true);
const LENIENT_BASE64: GeneralPurpose = GeneralPurpose::new(&STANDARD, LENIENT);
const LENIENT_BASE64_URL: GeneralPurpose = GeneralPurpose::new(&URL_SAFE, LENIENT);

const NOT_BASE64: &str = "is not base64; give it without quotes or spaces, or, if the sender uses \
                          it as plain text, give the base64 of that whole text";

/// How a signature is written.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Encoding {
    /// Hex digits, in either case.
    #[default]
    Hex,
    /// Base64 with the standard alphabet and padding.
    Base64,
    /// Base64 with the URL-safe alphabet, padded or not.
    Base64Url,
}

impl Encoding {
    pub(crate) fn encode(self, bytes: &[u8]) -> String {
        match self {
            Self::Hex => hex::encode(bytes),
            Self::Base64 => BASE64_STANDARD.encode(bytes),
            Self::Base64Url => BASE64_URL_SAFE_NO_PAD.encode(bytes),
        }
    }

    /// The cause to give for a signature that does not decode as it should.
    pub(crate) fn complaint(self) -> &'static str {
        match self {
            Self::Hex => "the signature is not hex of the right length",
            Self::Base64 | Self::Base64Url => "the signature is not base64 of the right length",
        }
    }

    pub(crate) fn decode(self, text: &[u8]) -> Option<Signature> {
        let mut bytes = [0; Signature::LONGEST];
        let len = match self {
            Self::Hex => {
                hex::decode_to_slice(text, bytes.get_mut(..text.len() / 2)?).ok()?;
                text.len() / 2
            }
            Self::Base64 => BASE64_STANDARD.decode_slice(text, &mut bytes).ok()?,
            Self::Base64Url => LENIENT_BASE64_URL.decode_slice(text, &mut bytes).ok()?,
        };
        Some(Signature { bytes, len })
    }
}

/// A signature's bytes, on the stack.
#[derive(Clone, Copy)]
pub(crate) struct Signature {
    bytes: [u8; Self::LONGEST],
    len: usize,
}

impl Signature {
    /// An ECDSA P-256 signature in DER.
    const LONGEST: usize = 72;

    pub(crate) fn from_digest(digest: &[u8]) -> Self {
        let mut bytes = [0; Self::LONGEST];
        bytes[..digest.len()].copy_from_slice(digest);
        Self { bytes, len: digest.len() }
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}

/// How a secret becomes a key.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum SecretEncoding {
    /// The whole secret is the key, as UTF-8.
    #[default]
    Text,
    /// The secret is the key in hex.
    Hex,
    /// The secret is the key in base64, after an optional `whsec_`.
    Base64,
}

impl SecretEncoding {
    /// The key, or the end of a sentence about the secret that says why there is none.
    pub(crate) fn key(self, secret: &Secret) -> Result<Cow<'_, [u8]>, &'static str> {
        if let Some(key) = secret.decoded_key() {
            return Ok(key.into());
        }
        let text = secret.expose();
        if text.starts_with("v1,whsec_") {
            return Err("starts with \"v1,\", which is not part of it; keep it from \"whsec_\" on");
        }
        let key = match self {
            Self::Text => text.as_bytes().into(),
            Self::Hex => {
                hex::decode(text).map_err(|_| "is not an even number of hex digits")?.into()
            }
            Self::Base64 => base64_key(text.strip_prefix("whsec_").unwrap_or(text))
                .map_err(|_| NOT_BASE64)?
                .into(),
        };
        Ok(key)
    }
}

pub(crate) fn base64_key(text: &str) -> Result<Vec<u8>, &'static str> {
    match LENIENT_BASE64.decode(text) {
        Ok(key) if key.is_empty() => Err("has nothing after its prefix"),
        Ok(key) => Ok(key),
        Err(_) => Err("is not base64; copy it again, without quotes or spaces"),
    }
}

/// Decodes a part of a JSON Web Token.
pub(crate) fn from_base64_url(text: &[u8]) -> Option<Vec<u8>> {
    LENIENT_BASE64_URL.decode(text).ok()
}

/// A key in PEM, or the base64 that is left without its armour and line breaks. In an environment
/// variable, the breaks are often spaces or a written `\n`.
#[cfg(feature = "asymmetric")]
pub(crate) fn der_key(text: &str) -> Result<Vec<u8>, &'static str> {
    let lines = text.split("-----").nth(2).unwrap_or(text).replace("\\n", " ");
    base64_key(&String::from_iter(lines.split_whitespace()))
}
