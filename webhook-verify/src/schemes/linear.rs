use std::time::SystemTime;

use webhook_core::time::from_unix_micros;
use webhook_core::{Authentic, Message, Request, Secret, SignError, Signed, VerifyError};

use super::{Hmac, InHeader, Purpose, Rule};
use crate::TimeUnit;
use crate::json::{members, with_member, without_mark};
use crate::keyring::Keyring;
use crate::layout::Header;
use crate::mac::Mac;

const TIME: &str = "webhookTimestamp";

/// A plain HMAC over a body that holds the time.
pub(crate) struct Linear(pub(crate) InHeader<Hmac>);

fn signed_at(body: &[u8]) -> Result<SystemTime, VerifyError> {
    let milliseconds =
        members(without_mark(body), [TIME]).and_then(|[number]| number?.parse::<f64>().ok());
    let time = milliseconds.map(|count| from_unix_micros((count * 1000.0) as i64));
    time.ok_or_else(|| Header::new("/webhookTimestamp").malformed("the body has no number there"))
}

impl Rule for Linear {
    type Key = Mac;

    fn key(&self, secret: &Secret, purpose: Purpose) -> Result<Mac, &'static str> {
        self.0.key(secret, purpose)
    }

    fn check(
        &self,
        keys: &Keyring<Mac>,
        request: &Request<'_>,
        now: SystemTime,
    ) -> Result<Authentic, VerifyError> {
        let secret = self.0.check(keys, request, now)?.secret_index();
        Ok(Authentic::new(Some(signed_at(request.body())?)).by_secret(secret))
    }

    /// A body that has a time is signed as it is. Any other is given the message's.
    fn sign(&self, keys: &Keyring<Mac>, message: &Message<'_>) -> Result<Signed, SignError> {
        if signed_at(message.body).is_ok() {
            return self.0.sign(keys, message);
        }
        let time = TimeUnit::Milliseconds.write(message.time);
        let body = with_member(message.body, TIME, &time)?.into_bytes();
        let mut signed = self.0.sign(keys, &Message::new(message.id, message.time, &body))?;
        signed.body = Some(body);
        Ok(signed)
    }

    fn examine(
        &self,
        request: &Request<'_>,
        problems: &mut Vec<VerifyError>,
    ) -> Option<SystemTime> {
        self.0.examine(request, problems);
        // Headers are often examined without their body.
        let body = Some(request.body()).filter(|body| !body.is_empty())?;
        signed_at(body).map_err(|problem| problems.push(problem)).ok()
    }
}
