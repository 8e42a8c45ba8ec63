use std::time::SystemTime;

use webhook_core::{Authentic, Secret, SecretError, SignError, VerifyError};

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

    pub(crate) fn get(&self, index: usize) -> Option<&K> {
        self.0.get(index).map(|(key, _)| key)
    }

    pub(crate) fn live(&self, now: SystemTime) -> impl Iterator<Item = (usize, &K)> {
        self.0.iter().enumerate().filter_map(move |(index, (key, expiry))| {
            expiry.is_none_or(|end| now < end).then_some((index, key))
        })
    }

    /// Passes a request if any live key `matches` it.
    pub(crate) fn authenticate(
        &self,
        now: SystemTime,
        signed_at: Option<SystemTime>,
        matches: impl Fn(&K) -> bool,
    ) -> Result<Authentic, VerifyError> {
        let found = self.live(now).find(|(_, key)| matches(key));
        let (index, _) = found.ok_or(VerifyError::BadSignature)?;
        Ok(Authentic::new(signed_at).by_secret(index))
    }

    pub(crate) fn first_live(&self, now: SystemTime) -> Result<&K, SignError> {
        self.live(now)
            .next()
            .map(|(_, key)| key)
            .ok_or_else(|| SignError::new("every secret has expired"))
    }
}
