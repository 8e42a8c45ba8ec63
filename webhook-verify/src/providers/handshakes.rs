//! The requests by which providers test an endpoint. Those that take a key come here already verified.

use std::borrow::Cow;

use serde_json::{Value, json};
use webhook_core::{Answer, Field, Request, Secret, Text, VerifyError};

use crate::json::{members, scalar};
use crate::layout::Header;
use crate::mac::{Mac, is_same_token};

/// Every request is searched for an unsigned test, so a longer body is taken to be none.
const LONGEST_PROBE: usize = 512;

fn json_answer(body: &Value) -> Answer {
    Answer::new(200, "application/json", body.to_string())
}

fn at(pointer: &str, request: &Request<'_>) -> Option<Text> {
    Field::json(pointer).read(request)
}

pub(super) fn slack(_: &Mac, request: &Request<'_>) -> Option<Answer> {
    if let Some(answer) = slack_ssl_check(request, None) {
        return Some(answer);
    }
    at("/type", request).filter(|kind| kind.as_str() == "url_verification")?;
    Some(json_answer(&json!({ "challenge": at("/challenge", request)?.as_str() })))
}

pub(super) fn slack_ssl_check(request: &Request<'_>, _: Option<&Secret>) -> Option<Answer> {
    let is_check = request.body().len() <= LONGEST_PROBE
        && Field::form("ssl_check").read(request)?.as_str() == "1";
    is_check.then(|| Answer::empty(200))
}

/// The header that names the kind of message is not signed, so the body decides.
pub(super) fn twitch(_: &Mac, request: &Request<'_>) -> Option<Answer> {
    let [challenge, None, None] = members(request.body(), ["challenge", "event", "events"])? else {
        return None;
    };
    Some(Answer::new(200, "text/plain", scalar(challenge?)?.into_owned()))
}

pub(super) fn dropbox(request: &Request<'_>, _: Option<&Secret>) -> Option<Answer> {
    let challenge = parameter(request, "challenge").ok().filter(|_| request.method() == "GET")?;
    Some(Answer::new(200, "text/plain", challenge.into_owned()))
}

pub(super) fn woocommerce(request: &Request<'_>, _: Option<&Secret>) -> Option<Answer> {
    let number = request.body().strip_prefix(b"webhook_id=")?;
    number.iter().all(u8::is_ascii_digit).then(|| Answer::empty(200))
}

/// The token is the key of all later requests, and the receiver has no other way to learn it. Anyone
/// can send one, so it is only offered: Notion's own page then says whether it is the real one.
pub(super) fn notion(request: &Request<'_>, secret: Option<&Secret>) -> Option<Answer> {
    let body = Some(request.body()).filter(|body| body.len() <= LONGEST_PROBE)?;
    let [token, None] = members(body, ["verification_token", "type"])? else { return None };
    let token = scalar(token?)?;
    let is_plain = token.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    let is_new =
        secret.is_none_or(|ours| !is_same_token(token.as_bytes(), ours.expose().as_bytes()));
    let answer = Answer::empty(200);
    Some(if is_plain && is_new { answer.offering_secret(token) } else { answer })
}

/// The answer is a MAC under the signing key, so an unverified caller could forge with it.
pub(super) fn zoom(key: &Mac, request: &Request<'_>) -> Option<Answer> {
    at("/event", request).filter(|kind| kind.as_str() == "endpoint.url_validation")?;
    let token = at("/payload/plainToken", request)?;
    let mac = hex::encode(key.sign(|sink| sink(token.as_bytes())).as_bytes());
    Some(json_answer(&json!({ "plainToken": token.as_str(), "encryptedToken": mac })))
}

/// Type 1 is the ping of interactions, but a real event among webhook events. Only those have an
/// `event`, so an endpoint set up for the wrong product still loses none.
#[cfg(feature = "asymmetric")]
pub(super) fn discord<K>(_: &K, request: &Request<'_>) -> Option<Answer> {
    let answer = match at("/type", request)?.as_str() {
        "0" => Answer::empty(204),
        "1" => json_answer(&json!({ "type": 1 })),
        _ => return None,
    };
    matches!(members(request.body(), ["event"]), Some([None])).then_some(answer)
}

fn parameter<'a>(request: &Request<'a>, name: &'static str) -> Result<Cow<'a, str>, VerifyError> {
    let mut all = form_urlencoded::parse(request.query().unwrap_or_default().as_bytes());
    let value = all.find(|(found, _)| found == name).map(|(_, value)| value);
    value.ok_or_else(|| Header::new(name).missing())
}

pub(super) fn meta(request: &Request<'_>, token: &Secret) -> Result<Answer, VerifyError> {
    let parameter = |name| parameter(request, name);
    if parameter("hub.mode")? != "subscribe" {
        return Err(Header::new("hub.mode").malformed("it is not \"subscribe\""));
    }
    if !is_same_token(parameter("hub.verify_token")?.as_bytes(), token.expose().as_bytes()) {
        return Err(VerifyError::BadSignature);
    }
    Ok(Answer::new(200, "text/plain; charset=utf-8", parameter("hub.challenge")?.into_owned()))
}
