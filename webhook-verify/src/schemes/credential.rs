//! No signature at all: a header holds the secret itself.

use base64::prelude::*;
use webhook_core::{Request, Secret, SignError};

use super::{Algorithm, Purpose};
use crate::SecretEncoding;
use crate::content::Values;
use crate::layout::{Found, Layout};
use crate::mac::is_same_token;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Credential {
    /// The header is the secret.
    Bare,
    /// `Bearer SECRET`.
    Bearer,
    /// `Basic` and the base64 of the secret, which is `user:password`.
    Basic,
}

impl Credential {
    /// What follows the name of the scheme, which may be in any letter case.
    fn value(self, header: &[u8]) -> Option<&[u8]> {
        let scheme: &[u8] = match self {
            Self::Bare => return Some(header),
            Self::Bearer => b"bearer ",
            Self::Basic => b"basic ",
        };
        let (name, value) = header.split_at_checked(scheme.len())?;
        name.eq_ignore_ascii_case(scheme).then(|| value.trim_ascii())
    }
}

impl Algorithm for Credential {
    /// The value as it is sent.
    type Key = Secret;

    fn key(&self, secret: &Secret, _: Purpose) -> Result<Secret, &'static str> {
        let key = SecretEncoding::Text.key(secret)?;
        // People copy the whole of `Bearer SECRET` from the sender's settings.
        let key = self.value(&key).filter(|_| *self == Self::Bearer).unwrap_or(&key);
        let text = std::str::from_utf8(key).map_err(|_| "is not text")?.replace(['\r', '\n'], "");
        match (self, text.split_once(':')) {
            (Self::Basic, None) => Err("has no colon; write it as user:password"),
            (Self::Basic, Some(("", ""))) => Err("has neither a user nor a password"),
            (Self::Basic, _) => Ok(Secret::new(BASE64_STANDARD.encode(text))),
            _ => Ok(Secret::new(text)),
        }
    }

    fn can_read(&self, layout: &Layout, request: &Request<'_>) -> bool {
        layout.signature.read(request).is_ok_and(|header| self.value(header).is_some())
    }

    fn complaint(&self, _: &Layout, _: &Request<'_>) -> &'static str {
        match self {
            Self::Basic => "it is not \"Basic\" and a user and password",
            Self::Bearer | Self::Bare => "it is not \"Bearer\" and a token",
        }
    }

    fn matches(&self, key: &Secret, _: &Layout, found: &Found<'_>) -> bool {
        let sent = self.value(found.header).filter(|sent| !sent.is_empty());
        sent.is_some_and(|sent| is_same_token(sent, key.expose().as_bytes()))
    }

    fn sign(&self, key: &Secret, _: &Layout, _: &Values<'_>) -> Result<String, SignError> {
        Ok(match self {
            Self::Bare => key.expose().to_owned(),
            Self::Bearer => format!("Bearer {}", key.expose()),
            Self::Basic => format!("Basic {}", key.expose()),
        })
    }
}
