//! How an endpoint's confidential parts are stored.
//!
//! The bytes are `0` and JSON, or `1`, an 8-byte key id, a 24-byte nonce and that JSON under
//! XChaCha20-Poly1305. The endpoint's id is the associated data, so sealed bytes cannot be moved
//! to another endpoint.

use std::fmt;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use chacha20poly1305::aead::{Aead, Generate, KeyInit, Payload};
use chacha20poly1305::{XChaCha20Poly1305, XNonce};
use serde::{Deserialize, Serialize};
use webhook_core::time::{from_unix_micros, to_unix_micros};
use webhook_core::{Credentials, CustomHeader, EndpointId, Key, Secret, SecretError};

use super::SendError;
use super::called_urls::FormerUrls;

const PLAIN: u8 = 0;
const SEALED: u8 = 1;
/// How many bytes of the credentials [`key_of`] reads.
pub(super) const KEY_PREFIX: u8 = 9;
const DAMAGED: SendError = SendError::Sealed("they are damaged; delete the endpoint");
const KEY_MISSING: SendError = SendError::Sealed(
    "the key that sealed them is not configured; add it to this process's sealing keys",
);

/// Names a key, and tells nothing of it.
pub(super) type KeyId = u64;

/// The keys that encrypt endpoints' secrets, custom headers and URLs in the store.
///
/// The first key seals, and all of them open. The default has none, and so opens only what is
/// stored in clear.
#[derive(Clone, Default)]
pub struct SealingKeys(Arc<[SealingKey]>);

struct SealingKey {
    id: KeyId,
    cipher: XChaCha20Poly1305,
}

/// An endpoint's confidential parts, in clear.
#[derive(Default)]
pub(super) struct Confidential {
    pub(super) url: String,
    /// Newest first.
    pub(super) secrets: Vec<Secret>,
    pub(super) headers: Vec<CustomHeader>,
    pub(super) former_urls: FormerUrls,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    url: String,
    /// Each with its expiry, in microseconds since 1970.
    secrets: Vec<(String, Option<i64>)>,
    headers: Vec<(String, String)>,
    #[serde(default, skip_serializing_if = "FormerUrls::is_empty")]
    former_urls: FormerUrls,
}

impl SealingKeys {
    /// Keys that are each the base64 of 32 random bytes, as `openssl rand -base64 32` prints.
    pub fn new(keys: impl IntoIterator<Item = Secret>) -> Result<Self, SecretError> {
        let prepare = |(index, key): (usize, Secret)| {
            SealingKey::new(&key).ok_or_else(|| {
                SecretError::new(format!(
                    "sealing key {} is not the base64 of 32 bytes; make one with \
                     `openssl rand -base64 32`",
                    index + 1
                ))
            })
        };
        keys.into_iter().enumerate().map(prepare).collect::<Result<_, _>>().map(Self)
    }

    pub(super) fn ids(&self) -> Vec<KeyId> {
        self.0.iter().map(|key| key.id).collect()
    }

    /// Seals with this key, or leaves the parts in clear if there is none.
    pub(super) fn seal(
        &self,
        key: Option<KeyId>,
        endpoint: &EndpointId,
        confidential: &Confidential,
    ) -> Result<Credentials, SendError> {
        let json = serde_json::to_vec(&Stored::from(confidential)).map_err(|_| DAMAGED)?;
        self.seal_bytes(key, endpoint.as_str(), &json).map(Credentials::from_stored)
    }

    /// The result opens only under the same `name`.
    pub(super) fn seal_bytes(
        &self,
        key: Option<KeyId>,
        name: &str,
        msg: &[u8],
    ) -> Result<Vec<u8>, SendError> {
        let Some(key) = key.map(|id| self.find(id)).transpose()? else {
            return Ok([&[PLAIN][..], msg].concat());
        };
        let (nonce, payload) = (XNonce::generate(), Payload { msg, aad: name.as_bytes() });
        let sealed = key.cipher.encrypt(&nonce, payload).map_err(|_| DAMAGED)?;
        Ok([&[SEALED][..], &key.id.to_be_bytes(), &nonce, &sealed].concat())
    }

    pub(super) fn open(
        &self,
        endpoint: &EndpointId,
        credentials: &Credentials,
    ) -> Result<Confidential, SendError> {
        let json = self.open_bytes(endpoint.as_str(), credentials.as_bytes())?;
        serde_json::from_slice::<Stored>(&json).map(Confidential::from).map_err(|_| DAMAGED)
    }

    pub(super) fn open_bytes(&self, name: &str, stored: &[u8]) -> Result<Vec<u8>, SendError> {
        match stored {
            [PLAIN, clear @ ..] => Ok(clear.to_vec()),
            [SEALED, sealed @ ..] => self.decrypt(name, sealed),
            _ => Err(DAMAGED),
        }
    }

    fn find(&self, id: KeyId) -> Result<&SealingKey, SendError> {
        self.0.iter().find(|key| key.id == id).ok_or(KEY_MISSING)
    }

    fn decrypt(&self, name: &str, sealed: &[u8]) -> Result<Vec<u8>, SendError> {
        let (key_id, rest) = sealed.split_first_chunk().ok_or(DAMAGED)?;
        let (nonce, msg) = rest.split_first_chunk::<24>().ok_or(DAMAGED)?;
        let key = self.find(KeyId::from_be_bytes(*key_id))?;
        let payload = Payload { msg, aad: name.as_bytes() };
        key.cipher.decrypt(nonce.into(), payload).map_err(|_| DAMAGED)
    }
}

impl SealingKey {
    fn new(key: &Secret) -> Option<Self> {
        let bytes = BASE64_STANDARD.decode(key.expose()).ok()?;
        let digest = Key::custom([&b"sealing key id"[..], &bytes]);
        let cipher = XChaCha20Poly1305::new_from_slice(&bytes).ok()?;
        Some(Self { id: KeyId::from_be_bytes(*digest.as_bytes().first_chunk()?), cipher })
    }
}

impl fmt::Debug for SealingKeys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SealingKeys").field("len", &self.0.len()).finish_non_exhaustive()
    }
}

/// The key that sealed these credentials, unless they are in clear.
pub(super) fn key_of(credentials: &Credentials) -> Option<KeyId> {
    let sealed = credentials.as_bytes().strip_prefix(&[SEALED])?;
    sealed.first_chunk().copied().map(KeyId::from_be_bytes)
}

/// A new signing secret in the Standard Webhooks form.
pub(super) fn new_secret() -> Secret {
    Secret::new(format!("whsec_{}", BASE64_STANDARD.encode(<[u8; 32]>::generate())))
}

impl From<&Confidential> for Stored {
    fn from(clear: &Confidential) -> Self {
        let secret = |s: &Secret| (s.expose().to_owned(), s.expiry().map(to_unix_micros));
        let header = |h: &CustomHeader| (h.name().to_owned(), h.value().expose().to_owned());
        Self {
            url: clear.url.clone(),
            secrets: clear.secrets.iter().map(secret).collect(),
            headers: clear.headers.iter().map(header).collect(),
            former_urls: clear.former_urls.clone(),
        }
    }
}

impl From<Stored> for Confidential {
    fn from(stored: Stored) -> Self {
        let secrets = stored.secrets.into_iter().map(|(text, expiry)| match expiry {
            Some(micros) => Secret::new(text).expires_at(from_unix_micros(micros)),
            None => Secret::new(text),
        });
        let header = |(name, value): (_, String)| CustomHeader::from_stored(name, &value);
        let headers = stored.headers.into_iter().map(header).collect();
        Self {
            url: stored.url,
            secrets: secrets.collect(),
            headers,
            former_urls: stored.former_urls,
        }
    }
}
