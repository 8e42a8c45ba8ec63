use webhook_core::{Request, Secret, SignError};

#[cfg(feature = "asymmetric")]
use super::ed25519::{Ed25519, Ed25519Key};
use super::{Algorithm, Hmac, Purpose};
use crate::content::Values;
use crate::layout::{Found, Layout};
use crate::mac::Mac;
use crate::{Hash, SecretEncoding};

const V1: Hmac = Hmac { hash: Hash::Sha256, secret: SecretEncoding::Base64 };
const V1A_PREFIX: &str = "v1a,";
#[cfg(feature = "asymmetric")]
const V1A: Ed25519 = Ed25519 { prefix: V1A_PREFIX };

/// Standard Webhooks: `v1` for a `whsec_` secret, and `v1a` for a `whpk_` or `whsk_` key.
pub(crate) enum Standard {
    AsSpecified,
    /// Supabase shows a secret with `v1,` before it.
    Supabase,
    /// Polar uses its older secrets as text, and they look just like the newer ones.
    Polar,
}

pub(crate) enum StandardKey {
    /// The key that signs, and another reading of the secret that also verifies.
    V1(Mac, Option<Mac>),
    #[cfg(feature = "asymmetric")]
    V1a(Ed25519Key),
}

impl Algorithm for Standard {
    type Key = StandardKey;

    fn key(&self, secret: &Secret, purpose: Purpose) -> Result<StandardKey, &'static str> {
        match (self, secret.expose().strip_prefix("v1,")) {
            (Self::Supabase, Some(rest)) => {
                return Self::AsSpecified.key(&Secret::new(rest), purpose);
            }
            (Self::Polar, _) => {
                let text = Hmac { secret: SecretEncoding::Text, ..V1 }.key(secret, purpose)?;
                return Ok(match V1.key(secret, purpose) {
                    Ok(decoded) if secret.expose().starts_with("whsec_") => {
                        StandardKey::V1(decoded, Some(text))
                    }
                    _ => StandardKey::V1(text, None),
                });
            }
            _ => {}
        }
        if !["whpk_", "whsk_"].iter().any(|prefix| secret.expose().starts_with(prefix)) {
            return V1.key(secret, purpose).map(|key| StandardKey::V1(key, None));
        }
        #[cfg(feature = "asymmetric")]
        return V1A.key(secret, purpose).map(StandardKey::V1a);
        #[cfg(not(feature = "asymmetric"))]
        Err("is an Ed25519 key, which needs the `asymmetric` feature")
    }

    fn can_read(&self, layout: &Layout, request: &Request<'_>) -> bool {
        V1.can_read(layout, request)
            || layout.signatures(request, V1A_PREFIX, 64..=64).next().is_some()
    }

    fn matches(&self, key: &StandardKey, layout: &Layout, found: &Found<'_>) -> bool {
        match key {
            StandardKey::V1(key, other) => {
                [key].into_iter().chain(other).any(|key| V1.matches(key, layout, found))
            }
            #[cfg(feature = "asymmetric")]
            StandardKey::V1a(key) => V1A.matches(key, layout, found),
        }
    }

    fn sign(
        &self,
        key: &StandardKey,
        layout: &Layout,
        values: &Values<'_>,
    ) -> Result<String, SignError> {
        if values.id.contains(&b'.') {
            return Err(SignError::new("the id must have no dot, since dots part the signed text"));
        }
        match key {
            StandardKey::V1(key, _) => V1.sign(key, layout, values),
            #[cfg(feature = "asymmetric")]
            StandardKey::V1a(key) => V1A.sign(key, layout, values),
        }
    }
}
