//! Rotating an endpoint's signing secret, and taking one that its owner has already.

use std::time::Duration;

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use webhook_core::store::Tenants;
use webhook_core::time::LONGEST_WAIT;
use webhook_core::{ConfigError, EndpointId, EndpointSettings, Secret};

use super::Endpoints;
use crate::send::sealing::{Confidential, new_secret};
use crate::send::{EndpointField, InvalidInput, SendError};

/// Each live secret adds a signature to every call.
const MAX_LIVE_SECRETS: usize = 10;

/// It reads what the signer reads.
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true),
);

impl Endpoints {
    /// Gives the endpoint a new secret, and returns that. The old ones sign beside it for at most
    /// `overlap`; after a leak, pass zero.
    pub async fn rotate_secret(
        &self,
        tenants: &Tenants,
        id: &EndpointId,
        overlap: Duration,
    ) -> Result<Secret, SendError> {
        self.rotate_secret_to(tenants, id, new_secret(), overlap).await
    }

    /// [`Endpoints::rotate_secret`] to a `whsec_` secret that the endpoint's owner has already.
    pub async fn rotate_secret_to(
        &self,
        tenants: &Tenants,
        id: &EndpointId,
        secret: Secret,
        overlap: Duration,
    ) -> Result<Secret, SendError> {
        let (secret, now) = (imported(secret)?, self.clock.now());
        let end = now + overlap.min(LONGEST_WAIT);
        let rotate = |open: &mut EndpointSettings,
                      Confidential { secrets, .. }: &mut Confidential| {
            open.details.edited_at = Some(now);
            let others = secrets.iter().filter(|old| old.expose() != secret.expose());
            let still_live = others.filter_map(|old| {
                let expiry = old.expiry().map_or(end, |expiry| expiry.min(end));
                (expiry > now).then(|| old.clone().expires_at(expiry))
            });
            *secrets = std::iter::once(secret.clone()).chain(still_live).collect();
            if secrets.len() > MAX_LIVE_SECRETS {
                let cause = format!(
                    "at most {MAX_LIVE_SECRETS} secrets are live at once; rotate with no overlap"
                );
                return Err(ConfigError::new(cause).into());
            }
            Ok(())
        };
        self.edit(tenants, id, rotate).await?;
        Ok(secret)
    }
}

/// An expiry is dropped, since the endpoint would then have nothing to sign with.
pub(super) fn imported(secret: Secret) -> Result<Secret, InvalidInput> {
    let key = secret.expose().strip_prefix("whsec_").and_then(|text| BASE64.decode(text).ok());
    if key.is_some_and(|key| (16..=128).contains(&key.len())) {
        return Ok(Secret::new(secret.expose()));
    }
    let cause =
        "a secret must be whsec_ and the base64 of 16 to 128 bytes, with no quotes or spaces";
    Err(EndpointField::Secret.invalid(ConfigError::new(cause)))
}
