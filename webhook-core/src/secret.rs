use std::env::{self, VarError};
use std::fmt;
use std::time::SystemTime;

use secrecy::{ExposeSecret, SecretString};

use crate::{Key, SourceName};

/// A signing secret or key, as the provider shows it. `Debug` hides it, and it is wiped on drop.
#[derive(Debug, Clone)]
pub struct Secret {
    text: SecretString,
    is_key: bool,
    expiry: Option<SystemTime>,
}

impl Secret {
    /// A secret without the white space or byte order mark that pasting and editors add.
    pub fn new(text: impl AsRef<str>) -> Self {
        Self::untrimmed(text.as_ref().trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}'))
    }

    /// A secret that really does begin or end with white space.
    pub fn untrimmed(text: impl AsRef<str>) -> Self {
        Self { text: text.as_ref().into(), is_key: false, expiry: None }
    }

    /// An HMAC key that is already decoded, and is used whatever the provider's encoding.
    pub fn from_key(key: &[u8]) -> Self {
        Self { text: hex::encode(key).into(), is_key: true, expiry: None }
    }

    /// Reads an environment variable, and trims it as [`Secret::new`] does. A value in quotes is
    /// refused, since Docker's env files and others pass them on.
    pub fn from_env(name: &str) -> Result<Self, SecretError> {
        let unusable = |cause| {
            SecretError::new(match looks_like_a_secret(name) {
                true => format!("the environment variable {cause}; give its name, not its value"),
                false => format!("environment variable {name} {cause}"),
            })
        };
        match env::var(name).map(Self::new) {
            Ok(secret) if secret.expose().is_empty() => Err(unusable("is blank")),
            Ok(secret) if secret.is_quoted() => {
                Err(unusable("has quotes around its value, which an env file may have kept"))
            }
            Ok(secret) => Ok(secret),
            Err(VarError::NotPresent) => Err(unusable("is not set")),
            Err(VarError::NotUnicode(_)) => Err(unusable("is not valid UTF-8")),
        }
    }

    /// Stops the secret from verifying or signing from this time on, which ends a rotation.
    #[must_use]
    pub fn expires_at(mut self, time: SystemTime) -> Self {
        self.expiry = Some(time);
        self
    }

    /// When the secret stops being live, if ever.
    pub fn expiry(&self) -> Option<SystemTime> {
        self.expiry
    }

    /// The key, if the secret was made by [`Secret::from_key`].
    pub fn decoded_key(&self) -> Option<Vec<u8>> {
        self.is_key.then(|| hex::decode(self.expose()).ok()).flatten()
    }

    /// Whether it begins and ends with a quotation mark, which is nearly always a slip.
    pub fn is_quoted(&self) -> bool {
        const MARKS: [char; 6] = ['"', '\'', '“', '”', '‘', '’'];
        self.expose().strip_prefix(MARKS).is_some_and(|rest| rest.ends_with(MARKS))
    }

    /// The secret itself. Keep it out of logs and errors.
    pub fn expose(&self) -> &str {
        self.text.expose_secret()
    }
}

/// Tells a source's secrets apart, whatever their order. It shows as four hex digits.
///
/// It is a digest that is cut to 16 bits, so that it cannot confirm a guess at a weak secret.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
pub struct SecretId(pub(crate) u16);

impl SecretId {
    /// The id that this secret has in this source.
    pub fn of(source: &SourceName, secret: &Secret) -> Self {
        let [high, low, ..] =
            *Key::custom(["secret id", source.as_str(), secret.expose()]).as_bytes();
        Self(u16::from_be_bytes([high, low]))
    }
}

impl fmt::Display for SecretId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:04x}", self.0)
    }
}

/// People paste the secret where its variable's name belongs, and an error must not repeat it.
fn looks_like_a_secret(name: &str) -> bool {
    let is_word = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let is_conventional = name.contains('_') && !name.bytes().any(|byte| byte.is_ascii_lowercase());
    !is_word || name.starts_with("whsec_") || (name.len() >= 20 && !is_conventional)
}

/// A secret that is missing or cannot be used. The message names the cause, never the secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SecretError(String);

impl SecretError {
    /// An error that says what is wrong, without quoting the secret.
    pub fn new(cause: impl Into<String>) -> Self {
        Self(cause.into())
    }
}
