//! The keys that seal endpoints, which `[delivery]` and `[admin]` share.

use webhook_kit::{SealingKeys, Secret, Sending};

use super::{AtKey, Config, Invalid, StoreKind, secrets};

const DEFAULT_VARIABLE: &str = "WEBHOOK_SEALING_KEY";
const KEY: &str = "delivery.sealing_key_env";
const MALFORMED: &str =
    "must hold the base64 of 32 bytes; make that with `openssl rand -base64 32`";
const MISSING: &str = "there is no key to seal endpoints' secrets with; make one with `openssl \
                       rand -base64 32`, keep it, and export it as WEBHOOK_SEALING_KEY, or name \
                       its variable with sealing_key_env = [\"NAME\"]. To do without, add \
                       dangerously_store_secrets_in_clear = true";

impl Config {
    /// Seals with this key, whatever the environment holds.
    pub(crate) fn sealed_with(self, key: Secret) -> Self {
        Self { sealing_key: Some(key), ..self }
    }

    /// The settings of sending as far as they concern secrets. They do not dispatch yet.
    pub(super) fn sealing(&self, store: StoreKind) -> Result<Sending, Invalid> {
        if store == StoreKind::Redis
            || (self.delivery.is_none() && self.admin.is_none() && self.portal.is_none())
        {
            return Ok(Sending::without_key());
        }
        match (self.sealing_keys()?, &self.delivery) {
            (Some(keys), _) => Ok(Sending::new(keys).dispatch(false)),
            (None, None) => Ok(Sending::without_key()),
            (None, Some(table)) if table.dangerously_store_secrets_in_clear => {
                Ok(Sending::dangerously_store_secrets_in_clear().dispatch(false))
            }
            (None, Some(_)) => Err(Invalid::new(KEY, MISSING)),
        }
    }

    fn sealing_keys(&self) -> Result<Option<SealingKeys>, Invalid> {
        let names = self.delivery.as_ref().and_then(|table| table.sealing_key_env.as_deref());
        let (place, keys) = if let Some(key) = &self.sealing_key {
            (KEY, vec![key.clone()])
        } else if let Some(names) = names {
            let check = |one| SealingKeys::new(one).map_err(|_| MALFORMED);
            (KEY, secrets::checked(secrets::at_least_one(KEY, names)?, check)?)
        } else if let Some(value) = std::env::var_os(DEFAULT_VARIABLE) {
            (DEFAULT_VARIABLE, vec![Secret::new(value.to_string_lossy())])
        } else {
            return Ok(None);
        };
        SealingKeys::new(keys).map(Some).map_err(|_| MALFORMED).at(place)
    }
}
