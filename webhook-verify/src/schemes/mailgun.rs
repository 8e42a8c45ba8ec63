use std::time::SystemTime;

use serde_json::json;
use sha2::{Digest, Sha256};
use webhook_core::{
    Authentic, Field, Message, Request, Secret, SignError, Signed, Text, VerifyError,
};

use super::{Purpose, Rule, signed_in_body};
use crate::encoding::Signature;
use crate::json::with_member;
use crate::keyring::Keyring;
use crate::layout::Header;
use crate::mac::Mac;
use crate::{Encoding, Hash, SecretEncoding, TimeUnit};

/// An HMAC in the body over a time and a random token. It does not cover the event.
pub(crate) struct Mailgun;

struct Proof {
    text: Vec<u8>,
    signed_at: SystemTime,
    /// The account's own signature, and that of its parent account if it has one.
    signatures: [Option<Signature>; 2],
}

impl Proof {
    fn read(request: &Request<'_>) -> Result<Self, VerifyError> {
        let optional = |name: &str| -> Option<Text> {
            Field::json(format!("/signature/{name}")).or(Field::form(name)).read(request)
        };
        let place = |name: &str| Header::from(format!("/signature/{name}"));
        let decode =
            |text: Text| Hash::Sha256.decode(text.as_bytes(), Encoding::Hex, &place("signature"));
        let parent = optional("parent-signature").and_then(|text| decode(text).ok());
        let own =
            optional("signature").ok_or_else(|| place("signature").missing()).and_then(decode);
        let signatures = [if parent.is_some() { own.ok() } else { Some(own?) }, parent];

        let incomplete = |cause| Header::new("/signature").malformed(cause);
        let timestamp = optional("timestamp").ok_or_else(|| incomplete("it has no timestamp"))?;
        let token = optional("token").ok_or_else(|| incomplete("it has no token"))?;
        Ok(Self {
            text: [timestamp.as_bytes(), token.as_bytes()].concat(),
            signed_at: TimeUnit::Seconds.parse(timestamp.as_bytes(), &place("timestamp"))?,
            signatures,
        })
    }
}

impl Rule for Mailgun {
    type Key = Mac;

    fn key(&self, secret: &Secret, _: Purpose) -> Result<Mac, &'static str> {
        Ok(Mac::new(Hash::Sha256, &SecretEncoding::Text.key(secret)?))
    }

    fn check(
        &self,
        keys: &Keyring<Mac>,
        request: &Request<'_>,
        now: SystemTime,
    ) -> Result<Authentic, VerifyError> {
        let Proof { text, signed_at, signatures } = Proof::read(request)?;
        keys.authenticate(now, Some(signed_at), |key| {
            key.matches(signatures.into_iter().flatten(), |sink| sink(&text))
        })
    }

    fn sign(&self, keys: &Keyring<Mac>, message: &Message<'_>) -> Result<Signed, SignError> {
        let timestamp = TimeUnit::Seconds.write(message.time);
        // Signing has no source of randomness, and a token need only differ between messages.
        let token = hex::encode(&Sha256::digest(format!("{}.{timestamp}", message.id))[..25]);
        let key = keys.first_live(message.time)?;
        let signature = key.sign(|sink| sink(format!("{timestamp}{token}").as_bytes()));
        let signature = hex::encode(signature.as_bytes());
        let proof = json!({ "timestamp": timestamp, "token": token, "signature": signature });
        with_member(message.body, "signature", &proof.to_string()).map(signed_in_body)
    }

    fn examine(
        &self,
        request: &Request<'_>,
        problems: &mut Vec<VerifyError>,
    ) -> Option<SystemTime> {
        Proof::read(request).map(|proof| proof.signed_at).map_err(|e| problems.push(e)).ok()
    }
}
