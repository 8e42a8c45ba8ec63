//! The sessions that follow a sign-in.

use std::time::{Duration, SystemTime};

use axum::response::Response;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use webhook_core::time::to_unix_micros;
use webhook_core::{Secret, SecretError};

use super::cookies::Cookies;
use crate::admin::BearerToken;

const COOKIE: &str = "webhook_session";
const LIFETIME: Duration = Duration::from_secs(12 * 60 * 60);
/// Keeps these MACs apart from any other use of the token.
const PURPOSE: &str = "webhook-kit/dashboard-session/1\n";

/// A session is its end and a MAC of that under the token, so no process needs to remember it.
pub(super) struct Sessions {
    pub(super) token: BearerToken,
    keyed: Hmac<Sha256>,
}

impl Sessions {
    pub(super) fn new(token: &Secret) -> Result<Self, SecretError> {
        let keyed = Hmac::new_from_slice(token.expose().trim().as_bytes())
            .map_err(|_| SecretError::new("the token cannot be used as a key"))?;
        Ok(Self { token: BearerToken::new(token)?, keyed })
    }

    pub(super) fn is_signed_in(&self, cookies: &Cookies, now: SystemTime) -> bool {
        let mut ends = cookies.values(COOKIE).filter_map(|session| self.end_of(session));
        ends.any(|end| to_unix_micros(now) < end)
    }

    pub(super) fn start(&self, cookies: &Cookies, now: SystemTime, response: &mut Response) {
        let end = to_unix_micros(now + LIFETIME).to_string();
        let session = format!("{end}.{}", hex::encode(self.mac(&end).finalize().into_bytes()));
        cookies.set(response, COOKIE, &session, Some(LIFETIME));
    }

    pub(super) fn end(cookies: &Cookies, response: &mut Response) {
        cookies.set(response, COOKIE, "", Some(Duration::ZERO));
    }

    fn end_of(&self, session: &str) -> Option<i64> {
        let (end, mac) = session.split_once('.')?;
        self.mac(end).verify_slice(&hex::decode(mac).ok()?).ok()?;
        end.parse().ok()
    }

    fn mac(&self, end: &str) -> Hmac<Sha256> {
        self.keyed.clone().chain_update(PURPOSE).chain_update(end)
    }
}
