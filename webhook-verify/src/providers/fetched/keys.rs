//! Public keys that check, and the private keys by which tests stand in for a provider.

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{
    ECDSA_P256_SHA256_FIXED, ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair,
    RSA_PKCS1_2048_8192_SHA1_FOR_LEGACY_USE_ONLY, RSA_PKCS1_2048_8192_SHA256, RSA_PKCS1_SHA256,
    RsaKeyPair, RsaPublicKeyComponents, UnparsedPublicKey,
};
use rustls_pki_types::pem::PemObject;
use rustls_pki_types::{CertificateDer, PrivateKeyDer};
use sha2::{Digest, Sha256};
use webhook_core::{Secret, SignError, VerifyError};

/// A rule names its algorithm itself, so that no request can choose a weaker one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Algorithm {
    /// Only SNS's first signature version, which is still its default.
    RsaSha1,
    RsaSha256,
    /// ECDSA on P-256, with a signature of 64 raw bytes.
    EcdsaSha256,
}

pub(super) enum PublicKey {
    /// A SubjectPublicKeyInfo, or an uncompressed point.
    Encoded(Vec<u8>),
    Rsa(RsaPublicKeyComponents<Vec<u8>>),
}

impl PublicKey {
    pub(super) fn verify(
        &self,
        algorithm: Algorithm,
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), VerifyError> {
        let rsa = match algorithm {
            Algorithm::RsaSha1 => Some(&RSA_PKCS1_2048_8192_SHA1_FOR_LEGACY_USE_ONLY),
            Algorithm::RsaSha256 => Some(&RSA_PKCS1_2048_8192_SHA256),
            Algorithm::EcdsaSha256 => None,
        };
        let key = match (self, rsa) {
            (Self::Encoded(key), Some(rsa)) => UnparsedPublicKey::new(rsa, key),
            (Self::Encoded(key), None) => UnparsedPublicKey::new(&ECDSA_P256_SHA256_FIXED, key),
            (Self::Rsa(key), Some(rsa)) => {
                return key.verify(rsa, message, signature).or(Err(VerifyError::BadSignature));
            }
            (Self::Rsa(_), None) => return Err(VerifyError::BadSignature),
        };
        key.verify(message, signature).or(Err(VerifyError::BadSignature))
    }
}

pub(super) struct PrivateKey {
    pair: Pair,
    /// The certificates that stood beside the key, in their order.
    pub(super) chain: Vec<CertificateDer<'static>>,
}

enum Pair {
    Rsa(RsaKeyPair),
    Ecdsa(EcdsaKeyPair),
}

impl PrivateKey {
    /// Fails with the end of a sentence about the secret.
    pub(super) fn read(secret: &Secret, algorithm: Algorithm) -> Result<Self, &'static str> {
        // In an environment variable, the line breaks are often a written `\n`.
        let pem = secret.expose().replace("\\n", "\n");
        let key = PrivateKeyDer::from_pem_slice(pem.as_bytes());
        let der = key.as_ref().map_or(&[][..], PrivateKeyDer::secret_der);
        let pair = match algorithm {
            Algorithm::EcdsaSha256 => {
                EcdsaKeyPair::from_private_key_der(&ECDSA_P256_SHA256_FIXED_SIGNING, der)
                    .map(Pair::Ecdsa)
                    .or(Err("cannot sign: that takes a P-256 private key of your own, in PEM"))?
            }
            Algorithm::RsaSha1 | Algorithm::RsaSha256 => RsaKeyPair::from_pkcs8(der)
                .or_else(|_| RsaKeyPair::from_der(der))
                .map(Pair::Rsa)
                .or(Err("cannot sign: that takes an RSA private key of your own, in PEM"))?,
        };
        Ok(Self { pair, chain: CertificateDer::pem_slice_iter(pem.as_bytes()).flatten().collect() })
    }

    /// A name for the key, as a provider would put in a URL or a token.
    pub(super) fn id(&self) -> String {
        let public = match &self.pair {
            Pair::Rsa(pair) => pair.public_key().as_ref(),
            Pair::Ecdsa(pair) => pair.public_key().as_ref(),
        };
        hex::encode(&Sha256::digest(public)[..16])
    }

    /// Signs with SHA-256.
    pub(super) fn sign(&self, message: &[u8]) -> Result<Vec<u8>, SignError> {
        let random = SystemRandom::new();
        let signature = match &self.pair {
            Pair::Rsa(pair) => {
                let mut signature = vec![0; pair.public_modulus_len()];
                pair.sign(&RSA_PKCS1_SHA256, &random, message, &mut signature).map(|()| signature)
            }
            Pair::Ecdsa(pair) => pair.sign(&random, message).map(|it| it.as_ref().to_vec()),
        };
        signature.map_err(|_| SignError::new("the private key failed to sign"))
    }
}
