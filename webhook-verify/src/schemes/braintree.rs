use std::borrow::Cow;
use std::time::SystemTime;

use base64::prelude::*;
use sha1::{Digest, Sha1};
use webhook_core::{
    Answer, Authentic, Message, Request, Secret, SignError, Signed, Text, VerifyError,
};

use super::{Purpose, Rule, signed_in_body};
use crate::encoding::base64_key;
use crate::keyring::Keyring;
use crate::layout::Header;
use crate::mac::Mac;
use crate::{Encoding, Hash};

const SIGNATURE: &str = "bt_signature";
const PAYLOAD: &str = "bt_payload";

/// A form with XML in base64, and an HMAC of that text for each of the account's public keys.
pub(crate) struct Braintree;

pub(crate) struct BraintreeKey {
    public: String,
    mac: Mac,
}

impl BraintreeKey {
    fn sign(&self, text: &str) -> String {
        let signature = self.mac.sign(|sink| sink(text.as_bytes()));
        format!("{}|{}", self.public, hex::encode(signature.as_bytes()))
    }
}

/// Parsers differ on which of two fields counts, so a form that has two is refused.
fn field<'a>(form: &'a [u8], name: &'static str) -> Result<Cow<'a, str>, VerifyError> {
    // PHP reads `bt.payload` and `bt_payload[]` under this name too.
    let is_alike = |found: &str| found.to_ascii_lowercase().contains(&name["bt_".len()..]);
    let mut alike = form_urlencoded::parse(form).filter(|(found, _)| is_alike(found));
    match (alike.next(), alike.next()) {
        (Some((found, value)), None) if found == name => Ok(value),
        (_, None) => Err(Header::new(name).missing()),
        (_, Some(_)) => Err(Header::new(name).malformed("the form has it twice")),
    }
}

/// Anyone can have such a text signed, so it must never pass for a payload.
fn is_challenge(text: &str) -> bool {
    (20..=32).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn proof<'a>(request: &Request<'a>) -> Result<[Cow<'a, str>; 2], VerifyError> {
    let (signatures, payload) =
        (field(request.body(), SIGNATURE)?, field(request.body(), PAYLOAD)?);
    let is_base64 = payload.bytes().all(|b| b.is_ascii_alphanumeric() || b"+/=\n".contains(&b));
    if !is_base64 || is_challenge(&payload) {
        return Err(Header::new(PAYLOAD).malformed("it is not a notification in base64"));
    }
    Ok([signatures, payload])
}

impl Braintree {
    /// The notification's XML, which is the same however the form is spelt.
    pub(crate) fn xml(request: &Request<'_>) -> Option<Text> {
        base64_key(&field(request.body(), PAYLOAD).ok()?.replace('\n', "")).ok().map(Text::from)
    }

    /// The text of one of the notification's own elements. Its subject has others of the same names.
    pub(crate) fn element(request: &Request<'_>, name: &str) -> Option<Text> {
        let xml = Self::xml(request)?;
        let before = xml.as_str().split("<subject").next();
        let mut outside = before.into_iter().chain(xml.as_str().rsplit("</subject>").next());
        let (_, rest) = outside.find_map(|part| part.split_once(&format!("<{name}")))?;
        Some(rest.split_once('>')?.1.split_once('<')?.0.trim().into())
    }

    pub(crate) fn challenge(request: &Request<'_>, secret: Option<&Secret>) -> Option<Answer> {
        let query = request.query().filter(|_| request.method() == "GET")?;
        let challenge =
            field(query.as_bytes(), "bt_challenge").ok().filter(|it| is_challenge(it))?;
        let key = Self.key(secret?, Purpose::Signing).ok()?;
        Some(Answer::new(200, "text/plain", key.sign(&challenge)))
    }
}

impl Rule for Braintree {
    type Key = BraintreeKey;

    fn key(&self, secret: &Secret, _: Purpose) -> Result<BraintreeKey, &'static str> {
        match secret
            .expose()
            .split_once(':')
            .map(|(public, private)| (public.trim(), private.trim()))
        {
            // These two part the entries of the signature, so no request could name such a key.
            Some((public, _)) if public.contains(['&', '|']) => {
                Err("must begin with the API's public key, which has no `&` or `|`")
            }
            Some((public, private)) if !public.is_empty() && !private.is_empty() => {
                let mac = Mac::new(Hash::Sha1, &Sha1::digest(private));
                Ok(BraintreeKey { public: public.to_owned(), mac })
            }
            _ => Err("must be the API's public key, a colon and its private key"),
        }
    }

    fn check(
        &self,
        keys: &Keyring<BraintreeKey>,
        request: &Request<'_>,
        now: SystemTime,
    ) -> Result<Authentic, VerifyError> {
        let [signatures, payload] = proof(request)?;
        keys.authenticate(now, None, |key| {
            let mut pairs = signatures.split('&').filter_map(|pair| pair.split_once('|'));
            let ours = pairs.find(|(public, _)| *public == key.public);
            let signature = ours.and_then(|(_, hex)| Encoding::Hex.decode(hex.as_bytes()));
            // Its SDKs allow for a last line feed that was trimmed on the way.
            ["", "\n"].into_iter().any(|end| {
                key.mac.matches(signature, |sink| {
                    [&*payload, end].iter().for_each(|it| sink(it.as_bytes()))
                })
            })
        })
    }

    /// The body is a notification's XML, or a captured form, which is signed again.
    fn sign(
        &self,
        keys: &Keyring<BraintreeKey>,
        message: &Message<'_>,
    ) -> Result<Signed, SignError> {
        let payload = field(message.body, PAYLOAD)
            .unwrap_or_else(|_| format!("{}\n", BASE64_STANDARD.encode(message.body)).into());
        let signature = keys.first_live(message.time)?.sign(&payload);
        let mut form = form_urlencoded::Serializer::new(String::new());
        form.append_pair(SIGNATURE, &signature).append_pair(PAYLOAD, &payload);
        let mut signed = signed_in_body(form.finish());
        signed.headers.push(("Content-Type".into(), "application/x-www-form-urlencoded".into()));
        Ok(signed)
    }

    fn examine(
        &self,
        request: &Request<'_>,
        problems: &mut Vec<VerifyError>,
    ) -> Option<SystemTime> {
        problems.extend(proof(request).err());
        None
    }
}
