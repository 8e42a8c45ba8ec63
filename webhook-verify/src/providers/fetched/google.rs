//! Pub/Sub sends an OpenID Connect token, which names its sender and says nothing of the body.

use std::time::{Duration, SystemTime};

use serde::Deserialize;
use serde_json::json;
use webhook_core::{
    Authentic, ConfigError, Coverage, Fetch, Field, Message, Provider, ProviderBuilder, Request,
    Secret, SignError, Signed, Trust, VerifyError,
};

use super::certificate::Certificate;
use super::jws::{self, Jwk, Token};
use super::keys::{Algorithm, PrivateKey, PublicKey};
use super::rule::{Rule, expect, fetched_key, untrusted};
use super::{from_unix_seconds, unix_seconds};
use crate::layout::Header;

static AUTHORIZATION: Header = Header::new("Authorization");

const KEYS: &str = "https://www.googleapis.com/oauth2/v3/certs";
const ISSUERS: [&str; 2] = ["https://accounts.google.com", "accounts.google.com"];
/// What Google's own libraries allow for the difference between clocks.
const SKEW: Duration = Duration::from_mins(5);

/// A push subscription of Google Cloud Pub/Sub that authenticates as this service account. The
/// audience is the one that the subscription names, or else its endpoint's whole URL.
pub fn google_pubsub(audience: &str, service_account: &str) -> Result<Provider, ConfigError> {
    let (audience, account) = (audience.trim(), service_account.trim());
    if audience.is_empty() {
        return Err(ConfigError::new("audience is blank; by default it is the endpoint's URL"));
    }
    if !account.contains('@') || account.contains([':', '/', ' ']) {
        return Err(ConfigError::new(
            "service_account must be an email address, such as push@PROJECT.iam.gserviceaccount.com",
        ));
    }
    Google { audience: audience.to_owned(), account: account.to_ascii_lowercase() }.into_provider()
}

pub(super) struct Google {
    audience: String,
    account: String,
}

#[derive(Deserialize)]
struct Claims {
    iss: String,
    aud: String,
    iat: i64,
    exp: i64,
    email: Option<String>,
    email_verified: Option<bool>,
}

#[derive(Deserialize)]
struct KeySet {
    keys: Vec<Jwk>,
}

fn token<'a>(request: &Request<'a>) -> Result<Token<'a, Claims>, VerifyError> {
    let parts = AUTHORIZATION.read(request)?.split_at_checked("Bearer ".len());
    let (_, text) = parts
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case(b"Bearer "))
        .ok_or_else(|| AUTHORIZATION.malformed("it is not a bearer token"))?;
    let token = Token::<Claims>::parse(text.trim_ascii(), Google::ALGORITHM, &AUTHORIZATION)?;
    match ISSUERS.contains(&token.claims.iss.as_str()) {
        true => Ok(token),
        false => Err(AUTHORIZATION.malformed("its issuer is not Google")),
    }
}

/// A certificate stands for the whole set, so that a test can make its fixed key with OpenSSL.
fn key_in(document: &[u8], id: &str) -> Result<Option<PublicKey>, &'static str> {
    match serde_json::from_slice(document) {
        Ok(KeySet { keys }) if !keys.is_empty() => {
            Ok(keys.iter().find(|key| key.kid == id).and_then(Jwk::key))
        }
        _ => Ok(Some(Certificate::from_pem(document).ok_or("it is not a set of keys")?.key)),
    }
}

impl Rule for Google {
    const NAME: &str = "google_pubsub";
    const TRUST: Trust = Trust::Fetched;
    const COVERAGE: Coverage = Coverage::NOTHING;
    const ALGORITHM: Algorithm = Algorithm::RsaSha256;

    fn describe(provider: ProviderBuilder) -> ProviderBuilder {
        // A subscription that unwraps its payloads has these in headers, if it writes metadata.
        let either = |header, pointer| Field::header(header).or(Field::json(pointer));
        provider
            .event_id(either("x-goog-pubsub-message-id", "/message/messageId"))
            .event_time(either("x-goog-pubsub-publish-time", "/message/publishTime"))
            // An id is unique within its topic, which a request names only by its subscription.
            .id_scope([either("x-goog-pubsub-subscription-name", "/subscription")])
            // A bare payload without metadata has no id, and a publisher may well repeat itself.
            .repeats_bodies_without(Field::json("/message/messageId"))
            .keep_headers(&["x-goog-pubsub-subscription-name"])
            .secret_headers(&[&AUTHORIZATION.name])
            // The largest message has 10 MB, and comes in base64.
            .max_body(14 << 20)
            .deadline(Duration::from_secs(10))
            .retry_horizon(Duration::from_hours(7 * 24))
    }

    fn examine(request: &Request<'_>) -> Result<Option<SystemTime>, VerifyError> {
        Ok(Some(from_unix_seconds(token(request)?.claims.iat)))
    }

    fn key_fetch(
        &self,
        request: &Request<'_>,
        _: Option<&Secret>,
    ) -> Result<Option<Fetch>, VerifyError> {
        let id = token(request)?.key_id()?.to_owned();
        let fetch = Fetch::get(KEYS).validated_by(|document| key_in(document, "").map(drop));
        Ok(Some(fetch.wanting(move |document| matches!(key_in(document, &id), Ok(Some(_))))))
    }

    fn check(&self, request: &Request<'_>, now: SystemTime) -> Result<Authentic, VerifyError> {
        let token = token(request)?;
        let key = key_in(fetched_key(request)?, token.key_id()?).map_err(untrusted)?;
        token.verify(&key.ok_or(untrusted("Google does not list it"))?)?;

        let Claims { aud, iat, exp, email, email_verified, .. } = token.claims;
        expect("audience", aud == self.audience)?;
        // Any account can get a token for any audience, so this is the check that counts.
        let is_ours = email.is_some_and(|email| email.eq_ignore_ascii_case(&self.account));
        expect("service account", is_ours && email_verified == Some(true))?;

        // One token serves for up to an hour, so its own end applies and no replay window does.
        let since = |seconds| now.duration_since(from_unix_seconds(seconds));
        match (since(iat), since(exp)) {
            (Err(early), _) if early.duration() > SKEW => {
                Err(VerifyError::TooNew { ahead: early.duration() })
            }
            (age, Ok(late)) if late > SKEW => Err(VerifyError::TooOld { age: age.unwrap_or(late) }),
            _ => Ok(Authentic::new(None)),
        }
    }

    fn sign(&self, key: &PrivateKey, message: &Message<'_>) -> Result<Signed, SignError> {
        let now = unix_seconds(message.time);
        let claims = json!({
            "iss": ISSUERS[0],
            "aud": self.audience,
            "email": self.account,
            "email_verified": true,
            "iat": now,
            "exp": now + 3600,
        });
        let token = jws::sign(key, Self::ALGORITHM, ("kid", key.id().into()), &claims)?;
        Ok(Signed::new(vec![(AUTHORIZATION.name.to_string(), format!("Bearer {token}"))]))
    }
}
