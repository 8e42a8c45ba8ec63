//! Plaid signs a token that holds the body's digest, and hands out its keys through its API.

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
use super::{Environment, from_unix_seconds, is_plain_name, unix_seconds};
use crate::layout::Header;
use crate::mac::hex_sha256;

static VERIFICATION: Header = Header::new("Plaid-Verification");

/// Plaid. Its verifier's secret is the API secret for this environment, with which keys are fetched.
pub fn plaid(environment: Environment, client_id: &str) -> Result<Provider, ConfigError> {
    match client_id.trim() {
        id if is_plain_name(id) => Plaid { environment, client_id: id.to_owned() }.into_provider(),
        _ => Err(ConfigError::new("client_id must be the one under Keys in Plaid's dashboard")),
    }
}

pub(super) struct Plaid {
    environment: Environment,
    client_id: String,
}

#[derive(Deserialize)]
struct Claims {
    iat: i64,
    request_body_sha256: String,
}

#[derive(Deserialize)]
struct KeyAnswer {
    key: Jwk,
}

fn token<'a>(request: &Request<'a>) -> Result<Token<'a, Claims>, VerifyError> {
    Token::parse(VERIFICATION.read(request)?, Plaid::ALGORITHM, &VERIFICATION)
}

/// The key and its end. A certificate stands for any key, so that a test can make its fixed key
/// with OpenSSL.
fn key_in(document: &[u8], id: &str) -> Result<(PublicKey, Option<SystemTime>), &'static str> {
    let found = match serde_json::from_slice(document) {
        Ok(KeyAnswer { key }) if key.kid == id => {
            key.key().map(|public| (public, key.expired_at.map(from_unix_seconds)))
        }
        _ => Certificate::from_pem(document).map(|certificate| (certificate.key, None)),
    };
    found.ok_or("it is not the key that the token names")
}

impl Rule for Plaid {
    const NAME: &str = "plaid";
    const TRUST: Trust = Trust::FetchedWithSecret;
    const COVERAGE: Coverage = Coverage::BODY.and_time();
    const ALGORITHM: Algorithm = Algorithm::EcdsaSha256;

    fn describe(provider: ProviderBuilder) -> ProviderBuilder {
        provider
            .media_types(&["application/json"])
            .event_type(Field::dotted([Field::json("/webhook_type"), Field::json("/webhook_code")]))
            // Events have no id, and two of them can have the same bytes. The claims add the time.
            // The signature is left out, because anyone can turn one into a second that is valid.
            .key_parts([Field::computed("the claims of Plaid-Verification", |request| {
                Some(token(request).ok()?.signed.into())
            })])
            .secret_headers(&[&VERIFICATION.name])
            .deadline(Duration::from_secs(10))
            .retry_horizon(Duration::from_hours(24))
            .refusals_are_final()
    }

    fn examine(request: &Request<'_>) -> Result<Option<SystemTime>, VerifyError> {
        Ok(Some(from_unix_seconds(token(request)?.claims.iat)))
    }

    fn key_fetch(
        &self,
        request: &Request<'_>,
        credential: Option<&Secret>,
    ) -> Result<Option<Fetch>, VerifyError> {
        let id = token(request)?.key_id()?.to_owned();
        let secret = credential.ok_or(untrusted("every secret that could fetch it has expired"))?;
        let url =
            format!("https://{}.plaid.com/webhook_verification_key/get", self.environment.as_str());
        let body = json!({ "client_id": self.client_id, "secret": secret.expose(), "key_id": id });
        let fetch = Fetch::post(url, Secret::new(body.to_string()));
        Ok(Some(fetch.validated_by(move |document| key_in(document, &id).map(drop))))
    }

    fn check(&self, request: &Request<'_>, now: SystemTime) -> Result<Authentic, VerifyError> {
        let token = token(request)?;
        let (key, end) = key_in(fetched_key(request)?, token.key_id()?).map_err(untrusted)?;
        if end.is_some_and(|end| end <= now) {
            return Err(untrusted("it has expired"));
        }
        token.verify(&key)?;
        if !token.claims.request_body_sha256.eq_ignore_ascii_case(&hex_sha256(request.body())) {
            return Err(VerifyError::BadSignature);
        }
        // The label is not signed, so it must have no say in how the body is read.
        let body = Request::new(&[("content-type", "application/json")], request.body());
        let named = Field::json("/environment").read(&body);
        expect("environment", named.is_none_or(|name| name.as_str() == self.environment.as_str()))?;
        Ok(Authentic::new(Some(from_unix_seconds(token.claims.iat))))
    }

    fn sign(&self, key: &PrivateKey, message: &Message<'_>) -> Result<Signed, SignError> {
        let claims = json!({ "iat": unix_seconds(message.time), "request_body_sha256": hex_sha256(message.body) });
        let token = jws::sign(key, Self::ALGORITHM, ("kid", key.id().into()), &claims)?;
        Ok(Signed::new(vec![(VERIFICATION.name.to_string(), token)]))
    }
}
