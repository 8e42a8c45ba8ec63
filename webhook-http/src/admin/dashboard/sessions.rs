//! The sessions that follow a sign-in.

use std::time::Duration;

use axum::response::Response;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use tokio::sync::Mutex;
use tokio::time::{sleep, timeout};
use uuid::Uuid;
use webhook_core::store::{RecordChange, Records, StoreError};
use webhook_core::{Key, Secret, SecretError};

use super::cookies::Cookies;
use super::problem::Problem;
use crate::admin::BearerToken;

/// Browsers share cookies between the ports of a host. So each session's cookie has a name of its
/// own, and a sign-in to another dashboard does not replace it.
const COOKIE_PREFIX: &str = "webhook_session_";
const MOST_COOKIES: usize = 16;
const LIFETIME: Duration = Duration::from_hours(12);

/// Keeps these MACs apart from any other use of the token.
const PURPOSE: &str = "webhook-kit/dashboard-session/2\n";

/// Wrong tokens are answered one at a time, after this pause each.
const GUESS_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_GUESS_QUEUE: Duration = Duration::from_secs(10);

/// A session lasts while its record does. Its cookie holds a random id and a MAC of that under the
/// token, so a new token ends every session, and a stranger's cookie costs the store nothing.
#[derive(Default)]
pub(super) struct Sessions {
    keys: Vec<SignInKey>,
    guess_turn: Mutex<()>,
}

pub(super) struct SignInKey {
    token: BearerToken,
    keyed: Hmac<Sha256>,
}

impl SignInKey {
    fn mac(&self, id: &str) -> Hmac<Sha256> {
        self.keyed.clone().chain_update(PURPOSE).chain_update(id)
    }
}

impl Sessions {
    pub(super) fn accept(&mut self, token: &Secret) -> Result<(), SecretError> {
        let keyed = Hmac::new_from_slice(token.expose().trim().as_bytes())
            .map_err(|_| SecretError::new("the token cannot be used as a key"))?;
        self.keys.push(SignInKey { token: BearerToken::new(token)?, keyed });
        Ok(())
    }

    /// The key that has this token. A right one never waits, or whoever keeps guessing could lock
    /// the operators out.
    pub(super) async fn key_of(&self, offered: &str) -> Result<Option<&SignInKey>, Problem> {
        if let Some(key) = self.keys.iter().find(|key| key.token.access_of(offered).is_some()) {
            return Ok(Some(key));
        }
        tracing::warn!("someone tried to sign in to the dashboard with a wrong token");
        let turn = timeout(LONGEST_GUESS_QUEUE, self.guess_turn.lock()).await;
        let _turn = turn.map_err(|_| Problem::TooManyGuesses)?;
        sleep(GUESS_PAUSE).await;
        Ok(None)
    }

    pub(super) async fn is_signed_in(
        &self,
        store: &dyn Records,
        cookies: &Cookies,
    ) -> Result<bool, StoreError> {
        for (_, record) in self.offered(cookies) {
            if store.records(&record).await?.contains_key(&record) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(super) async fn start(
        key: &SignInKey,
        store: &dyn Records,
        cookies: &Cookies,
        response: &mut Response,
    ) -> Result<(), StoreError> {
        let id = Uuid::new_v4().simple().to_string();
        RecordChange::new(&record_of(&id), None, Some("")).lasting(LIFETIME).make(store).await?;
        let name = format!("{COOKIE_PREFIX}{:08x}", Uuid::new_v4().as_fields().0);
        let session = format!("{id}.{}", hex::encode(key.mac(&id).finalize().into_bytes()));
        cookies.set(response, &name, &session, Some(LIFETIME));
        Ok(())
    }

    /// Ends the visitor's sessions in every process. Cookies of another store's sessions stay.
    pub(super) async fn end(
        &self,
        store: &dyn Records,
        cookies: &Cookies,
        response: &mut Response,
    ) -> Result<(), StoreError> {
        for (cookie, record) in self.offered(cookies) {
            if store.records(&record).await?.contains_key(&record) {
                RecordChange::new(&record, Some(""), None).make(store).await?;
                cookies.remove(response, cookie);
            }
        }
        Ok(())
    }

    /// The name of each cookie that was made with one of the tokens, and the name of its record.
    fn offered<'a>(&self, cookies: &'a Cookies) -> Vec<(&'a str, String)> {
        let genuine = cookies.starting_with(COOKIE_PREFIX).filter_map(|(name, session)| {
            let (id, mac) = session.split_once('.')?;
            let mac = hex::decode(mac).ok()?;
            self.keys
                .iter()
                .any(|key| key.mac(id).verify_slice(&mac).is_ok())
                .then(|| (name, record_of(id)))
        });
        genuine.take(MOST_COOKIES).collect()
    }
}

/// The store has only a digest of the id, so a backup holds no session.
fn record_of(id: &str) -> String {
    format!("session/{}", Key::custom([id]))
}
