use std::borrow::Cow;
use std::time::SystemTime;

use webhook_core::{Authentic, Message, Request, Secret, SignError, Signed, VerifyError};

use super::{Purpose, Rule, signed_in_body};
use crate::encoding::Signature;
use crate::json::{each_element, members, scalar, with_member, without_mark};
use crate::keyring::Keyring;
use crate::layout::Header;
use crate::mac::Mac;
use crate::{Encoding, Hash, SecretEncoding};

const ITEMS: &str = "notificationItems";
const ITEM: &str = "NotificationRequestItem";
const EXTRAS: &str = "additionalData";
const SIGNATURE: &str = "hmacSignature";
const PLACE: Header = Header::new("additionalData.hmacSignature");

/// An HMAC in each item of the body, over eight of that item's fields.
pub(crate) struct Adyen;

struct Item<'a> {
    json: &'a str,
    extras: &'a str,
    signed_text: String,
}

impl<'a> Item<'a> {
    fn read(element: &'a str) -> Option<Self> {
        let [json] = members(element.as_bytes(), [ITEM])?;
        let json = json.unwrap_or("{}");
        let names = [
            "pspReference",
            "originalReference",
            "merchantAccountCode",
            "merchantReference",
            "amount",
            "eventCode",
            "success",
            EXTRAS,
        ];
        let [psp, original, account, reference, amount, code, success, extras] =
            members(json.as_bytes(), names)?;
        let [value, currency] = members(amount.unwrap_or("{}").as_bytes(), ["value", "currency"])?;
        let signed = [psp, original, account, reference, value, currency, code, success];
        let texts = signed.into_iter().map(|field| field.map_or(Some(Cow::Borrowed("")), scalar));
        let signed_text = texts.collect::<Option<Vec<_>>>()?.join(":");
        Some(Self { json, extras: extras.unwrap_or("{}"), signed_text })
    }

    fn signature(&self) -> Result<Signature, VerifyError> {
        let [text] = members(self.extras.as_bytes(), [SIGNATURE]).ok_or_else(unreadable)?;
        let text = scalar(text.ok_or_else(|| PLACE.missing())?).unwrap_or_default();
        Hash::Sha256.decode(text.as_bytes(), Encoding::Base64, &PLACE)
    }
}

fn unreadable() -> VerifyError {
    Header::new(ITEMS).malformed("a signed field is repeated, or is not a plain value")
}

fn array(body: &[u8]) -> Option<&str> {
    members(without_mark(body), [ITEMS]).and_then(|[array]| array)
}

/// Visits each item's signed text and signature. There must be at least one.
fn each_proof(
    body: &[u8],
    mut visit: impl FnMut(&str, Signature) -> Result<(), VerifyError>,
) -> Result<(), VerifyError> {
    let visit_element = |element| {
        let item = Item::read(element).ok_or_else(unreadable)?;
        visit(&item.signed_text, item.signature()?)
    };
    let outcome = array(body).and_then(|array| each_element(array, visit_element));
    outcome.unwrap_or_else(|| Err(PLACE.missing()))
}

impl Rule for Adyen {
    type Key = Mac;

    fn key(&self, secret: &Secret, _: Purpose) -> Result<Mac, &'static str> {
        Ok(Mac::new(Hash::Sha256, &SecretEncoding::Hex.key(secret)?))
    }

    /// Every item must pass, or one could be appended to a captured request.
    fn check(
        &self,
        keys: &Keyring<Mac>,
        request: &Request<'_>,
        now: SystemTime,
    ) -> Result<Authentic, VerifyError> {
        let mut authentic = Err(VerifyError::BadSignature);
        each_proof(request.body(), |text, signature| {
            let matches = |key: &Mac| key.matches([signature], |sink| sink(text.as_bytes()));
            authentic = Ok(keys.authenticate(now, None, matches)?);
            Ok(())
        })?;
        authentic
    }

    fn sign(&self, keys: &Keyring<Mac>, message: &Message<'_>) -> Result<Signed, SignError> {
        let key = keys.first_live(message.time)?;
        let wrong_shape =
            || SignError::new(format!("the body must be JSON with {ITEMS}, each with a {ITEM}"));
        let mut signed = Vec::new();
        let sign = |element| {
            let item = Item::read(element).ok_or_else(wrong_shape)?;
            let signature = key.sign(|sink| sink(item.signed_text.as_bytes()));
            let signature = format!("\"{}\"", Encoding::Base64.encode(signature.as_bytes()));
            let extras = with_member(item.extras.as_bytes(), SIGNATURE, &signature)?;
            let item = with_member(item.json.as_bytes(), EXTRAS, &extras)?;
            with_member(element.as_bytes(), ITEM, &item).map(|element| signed.push(element))
        };
        array(message.body)
            .and_then(|array| each_element(array, sign))
            .ok_or_else(wrong_shape)??;
        let array = format!("[{}]", signed.join(","));
        with_member(message.body, ITEMS, &array).map(signed_in_body)
    }

    fn examine(
        &self,
        request: &Request<'_>,
        problems: &mut Vec<VerifyError>,
    ) -> Option<SystemTime> {
        problems.extend(each_proof(request.body(), |_, _| Ok(())).err());
        None
    }
}
