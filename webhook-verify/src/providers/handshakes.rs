//! The requests by which providers test an endpoint. All but Meta's come here already verified.

use serde_json::{Value, json};
use webhook_core::{Answer, Field, Request, Secret, Text, VerifyError};

use crate::layout::Header;
use crate::mac::{Mac, is_same_token};

fn json_answer(body: &Value) -> Answer {
    Answer::new(200, "application/json", body.to_string())
}

fn at(pointer: &str, request: &Request<'_>) -> Option<Text> {
    Field::json(pointer).read(request)
}

pub(super) fn slack(_: &Mac, request: &Request<'_>) -> Option<Answer> {
    if Field::form("ssl_check").read(request).is_some_and(|flag| flag.as_str() == "1") {
        return Some(Answer::empty(200));
    }
    at("/type", request).filter(|kind| kind.as_str() == "url_verification")?;
    Some(json_answer(&json!({ "challenge": at("/challenge", request)?.as_str() })))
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
    matches!(crate::json::members(request.body(), ["event"]), Some([None])).then_some(answer)
}

pub(super) fn meta(request: &Request<'_>, token: &Secret) -> Result<Answer, VerifyError> {
    let parameter = |name: &'static str| {
        let mut all = form_urlencoded::parse(request.query().unwrap_or_default().as_bytes());
        let value = all.find(|(found, _)| found == name).map(|(_, value)| value);
        value.ok_or_else(|| Header::new(name).missing())
    };
    if parameter("hub.mode")? != "subscribe" {
        return Err(Header::new("hub.mode").malformed("it is not \"subscribe\""));
    }
    if !is_same_token(parameter("hub.verify_token")?.as_bytes(), token.expose().as_bytes()) {
        return Err(VerifyError::BadSignature);
    }
    Ok(Answer::new(200, "text/plain; charset=utf-8", parameter("hub.challenge")?.into_owned()))
}
