use std::time::SystemTime;

use webhook_core::{Secret, SecretError, SignError};

/// Keys that were prepared once, each with its secret's expiry.
pub(crate) struct Keyring<K>(Vec<(K, Option<SystemTime>)>);

impl<K> Keyring<K> {
    /// `prepare` fails with the end of a sentence about the secret, such as "is not base64".
    pub(crate) fn new(
        secrets: &[Secret],
        prepare: impl Fn(&Secret) -> Result<K, &'static str>,
    ) -> Result<Self, SecretError> {
        let keys = secrets.iter().zip(1..).map(|(secret, number)| match prepare(secret) {
            Ok(key) => Ok((key, secret.expiry())),
            Err(cause) => Err(SecretError::new(format!("secret {number} {cause}"))),
        });
        keys.collect::<Result<_, _>>().map(Self)
    }

    pub(crate) fn live(&self, now: SystemTime) -> impl Iterator<Item = &K> {
        let live = self.0.iter().filter(move |(_, expiry)| expiry.is_none_or(|end| now < end));
        live.map(|(key, _)| key)
    }

    pub(crate) fn first_live(&self, now: SystemTime) -> Result<&K, SignError> {
        self.live(now).next().ok_or_else(|| SignError::new("every secret has expired"))
    }
}
