//! The credentials in an endpoint's URL, and where they and its headers may be sent.

use url::Url;
use webhook_core::ConfigError;

/// Stands for the user and the password, since either can be the secret.
const MASK: &str = "***";

pub(super) fn has_credentials(url: &Url) -> bool {
    !url.username().is_empty() || url.password().is_some()
}

fn with_credentials(mut url: Url, user: &str, password: Option<&str>) -> Url {
    // These fail only for a URL with no host, which has no credentials either.
    let _no_host = url.set_username(user).and(url.set_password(password));
    url
}

/// The URL as lists and pages show it.
pub(super) fn masked(url: &str) -> String {
    match Url::parse(url) {
        Ok(url) if has_credentials(&url) => with_credentials(url, MASK, None).into(),
        Ok(url) => url.into(),
        Err(_) => MASK.to_owned(),
    }
}

/// Credentials are carried over within one origin only, or an edit could reveal them.
pub(super) fn unmasked(url: Url, present: &str) -> Result<Url, ConfigError> {
    if url.username() != MASK || url.password().is_some() {
        return Ok(url);
    }
    match Url::parse(present) {
        Ok(present) if present.origin() == url.origin() => {
            Ok(with_credentials(url, present.username(), present.password()))
        }
        _ => {
            Err(ConfigError::new("the URL's credentials are masked; type them out for a new host"))
        }
    }
}

/// Whether a move keeps the custom headers with the host that has seen them, and no less private.
pub(super) fn is_same_recipient(url: &Url, present: &str) -> bool {
    Url::parse(present).is_ok_and(|present| {
        present.host() == url.host() && (url.scheme() == "https" || present.scheme() == "http")
    })
}
