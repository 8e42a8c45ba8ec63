use std::cell::LazyCell;

use hmac::{Hmac, KeyInit};
use serde::Deserialize;
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};
use subtle::ConstantTimeEq;
use webhook_core::VerifyError;

use crate::encoding::{Encoding, Signature};
use crate::layout::Header;

/// The hash function under an HMAC.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Hash {
    /// SHA-1.
    Sha1,
    /// SHA-256.
    #[default]
    Sha256,
    /// SHA-512.
    Sha512,
}

impl Hash {
    pub(crate) fn len(self) -> usize {
        match self {
            Self::Sha1 => 20,
            Self::Sha256 => 32,
            Self::Sha512 => 64,
        }
    }

    /// Decodes the one signature that `place` holds.
    pub(crate) fn decode(
        self,
        text: &[u8],
        encoding: Encoding,
        place: &Header,
    ) -> Result<Signature, VerifyError> {
        let signature = encoding.decode(text).filter(|mac| mac.as_bytes().len() == self.len());
        signature.ok_or_else(|| place.malformed(encoding.complaint()))
    }
}

/// Takes the signed content, a piece at a time.
pub(crate) type Sink<'a> = &'a mut dyn FnMut(&[u8]);

/// An HMAC that has taken its key.
pub(crate) enum Mac {
    Sha1(Hmac<Sha1>),
    Sha256(Hmac<Sha256>),
    Sha512(Hmac<Sha512>),
    #[cfg(feature = "aws-lc-rs")]
    AwsLc(aws_lc_rs::hmac::Key),
}

impl Mac {
    pub(crate) fn new(hash: Hash, key: &[u8]) -> Self {
        fn keyed<M: KeyInit>(key: &[u8]) -> M {
            M::new_from_slice(key).expect("HMAC takes a key of any length")
        }
        #[cfg(feature = "aws-lc-rs")]
        if let Some(key) = crate::aws_lc::key(hash, key) {
            return Self::AwsLc(key);
        }
        match hash {
            Hash::Sha1 => Self::Sha1(keyed(key)),
            Hash::Sha256 => Self::Sha256(keyed(key)),
            Hash::Sha512 => Self::Sha512(keyed(key)),
        }
    }

    /// Signs what `content` writes, on a copy of the keyed state.
    pub(crate) fn sign(&self, content: impl FnOnce(Sink<'_>)) -> Signature {
        fn run(mut mac: impl hmac::Mac, content: impl FnOnce(Sink<'_>)) -> Signature {
            content(&mut |piece| mac.update(piece));
            Signature::from_digest(&mac.finalize().into_bytes())
        }
        match self {
            Self::Sha1(mac) => run(mac.clone(), content),
            Self::Sha256(mac) => run(mac.clone(), content),
            Self::Sha512(mac) => run(mac.clone(), content),
            #[cfg(feature = "aws-lc-rs")]
            Self::AwsLc(key) => crate::aws_lc::sign(key, content),
        }
    }

    /// Makes one pass over the content, however many signatures there are.
    pub(crate) fn matches(
        &self,
        signatures: impl IntoIterator<Item = Signature>,
        content: impl FnOnce(Sink<'_>),
    ) -> bool {
        let expected = LazyCell::new(|| self.sign(content));
        signatures.into_iter().any(|sent| are_equal(expected.as_bytes(), sent.as_bytes()))
    }
}

/// The SHA-256 digest of what `content` writes.
pub(crate) fn sha256(content: impl FnOnce(Sink<'_>)) -> [u8; 32] {
    #[cfg(feature = "aws-lc-rs")]
    if crate::aws_lc::is_chosen() {
        return crate::aws_lc::sha256(content);
    }
    let mut hash = Sha256::new();
    content(&mut |piece| hash.update(piece));
    hash.finalize().into()
}

/// A body's digest, as those providers write it who sign that in place of the body.
pub(crate) fn hex_sha256(body: &[u8]) -> String {
    hex::encode(sha256(|sink| sink(body)))
}

/// Compares in constant time. It takes eight bytes a step, since each step has a fixed cost.
fn are_equal(a: &[u8], b: &[u8]) -> bool {
    let ((a_words, a_rest), (b_words, b_rest)) = (a.as_chunks(), b.as_chunks());
    let words = a_words.iter().zip(b_words);
    let same = words.fold(a.len().ct_eq(&b.len()), |same, (a, b)| {
        same & u64::from_ne_bytes(*a).ct_eq(&u64::from_ne_bytes(*b))
    });
    (same & a_rest.ct_eq(b_rest)).into()
}

/// Compares a token with a secret by their digests, so that not even its length leaks.
pub(crate) fn is_same_token(sent: &[u8], secret: &[u8]) -> bool {
    are_equal(&Sha256::digest(sent), &Sha256::digest(secret))
}
