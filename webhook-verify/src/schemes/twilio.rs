use std::borrow::Cow;
use std::collections::BTreeSet;
use std::time::SystemTime;

use webhook_core::{Authentic, Message, Request, Secret, SignError, Signed, VerifyError};

use super::{Purpose, Rule};
use crate::content::{public_url, request_to_url, url_pieces};
use crate::encoding::Signature;
use crate::keyring::Keyring;
use crate::layout::{Header, header_safe_id};
use crate::mac::{Mac, Sink, hex_sha256};
use crate::url::Url;
use crate::{Encoding, Hash, SecretEncoding, query};

const BODY_DIGEST: &str = "bodySHA256";
/// A form is sorted before its signature is known to be good, so the work needs a bound.
const MOST_FIELDS: usize = 10_000;
/// Each spelling of the query costs two passes over the form, so they are tried only up to this size.
const LARGEST_RESPELT: usize = 128 << 10;

/// An HMAC over the URL and the sorted form. Any other body is covered by a digest in the URL.
pub(crate) struct Twilio;

pub(crate) struct TwilioKey {
    sha1: Mac,
    sha256: Mac,
}

type Form<'a> = BTreeSet<(Cow<'a, str>, Cow<'a, str>)>;

impl Twilio {
    pub(crate) const SIGNATURE: &str = "X-Twilio-Signature";
    pub(crate) const SETTINGS: &str = "X-Twilio-Webhooks-Signature-Settings";
    pub(crate) const ID: &str = "I-Twilio-Idempotency-Token";
}

fn signature(request: &Request<'_>) -> Result<(Hash, Signature), VerifyError> {
    let place = Header::new(Twilio::SIGNATURE);
    let text = place.read(request)?;
    let mut settings =
        request.header_lines(Twilio::SETTINGS).flat_map(|it| it.split(|&b| b == b','));
    let algorithm = settings.find_map(|setting| {
        setting.trim_ascii().strip_prefix(b"algorithm")?.trim_ascii().strip_prefix(b"=")
    });
    let hash = match algorithm.map(<[u8]>::trim_ascii) {
        None | Some(b"HMAC_SHA1") => Hash::Sha1,
        Some(b"HMAC_SHA256") => Hash::Sha256,
        Some(_) => return Err(Header::new(Twilio::SETTINGS).malformed("the algorithm is unknown")),
    };
    Ok((hash, hash.decode(text, Encoding::Base64, &place)?))
}

fn claimed_digest<'a>(request: &Request<'a>) -> Option<Cow<'a, str>> {
    let mut parameters = form_urlencoded::parse(request.query()?.as_bytes());
    parameters.find(|(name, _)| name == BODY_DIGEST).map(|(_, digest)| digest)
}

fn is_form(request: &Request<'_>) -> bool {
    match request.media_type() {
        Some(label) => label.eq_ignore_ascii_case(b"application/x-www-form-urlencoded"),
        None => !matches!(request.body().trim_ascii_start().first(), Some(b'{' | b'[')),
    }
}

/// The fields that are signed after the URL. It fails if the signature cannot cover the body.
fn signed_fields<'a>(request: &Request<'a>) -> Result<Form<'a>, VerifyError> {
    let body = request.body();
    match claimed_digest(request) {
        Some(claimed) if claimed == hex_sha256(body) => Ok(Form::new()),
        None if body.is_empty() || is_form(request) => {
            let mut fields = form_urlencoded::parse(body);
            let sorted = fields.by_ref().take(MOST_FIELDS).collect();
            match fields.next() {
                None => Ok(sorted),
                Some(_) => Err(Header::new("the form").malformed("it has over 10,000 fields")),
            }
        }
        _ => Err(VerifyError::BadSignature),
    }
}

fn write(url: &Url<'_>, request: &Request<'_>, fields: &Form<'_>, sink: Sink<'_>) {
    let [_, mark, query] = url_pieces(request);
    [&url.to_string(), mark, query].iter().for_each(|text| sink(text.as_bytes()));
    for (name, value) in fields {
        sink(name.as_bytes());
        sink(value.as_bytes());
    }
}

impl Rule for Twilio {
    type Key = TwilioKey;

    fn key(&self, secret: &Secret, _: Purpose) -> Result<TwilioKey, &'static str> {
        let key = SecretEncoding::Text.key(secret)?;
        Ok(TwilioKey { sha1: Mac::new(Hash::Sha1, &key), sha256: Mac::new(Hash::Sha256, &key) })
    }

    fn check(
        &self,
        keys: &Keyring<TwilioKey>,
        request: &Request<'_>,
        now: SystemTime,
    ) -> Result<Authentic, VerifyError> {
        let (hash, signature) = signature(request)?;
        let url = Url::parse(public_url(request)?);
        let fields = signed_fields(request)?;
        // Twilio signs the port for some products and not for others.
        let urls = [None, url.port.or(Some(url.default_port()))].map(|port| Url { port, ..url });
        let check = |request: &Request<'_>| {
            keys.authenticate(now, None, |key| {
                let mac = if hash == Hash::Sha1 { &key.sha1 } else { &key.sha256 };
                urls.iter()
                    .any(|url| mac.matches([signature], |sink| write(url, request, &fields, sink)))
            })
        };
        // Twilio can respell or reorder the query between signing and sending.
        check(request).or_else(|mismatch| {
            let size = request.body().len() + request.query().map_or(0, str::len);
            let others = (size <= LARGEST_RESPELT).then(|| query::respellings(request));
            let mut targets = others.into_iter().flatten().map(|query| format!("?{query}"));
            targets.find_map(|target| check(&request.with_target(&target)).ok()).ok_or(mismatch)
        })
    }

    fn sign(&self, keys: &Keyring<TwilioKey>, message: &Message<'_>) -> Result<Signed, SignError> {
        let given = request_to_url(message)?;
        let new_url = (!is_form(&given) && claimed_digest(&given).is_none()).then(|| {
            let [url, _, query] = url_pieces(&given);
            let joint = if query.is_empty() { "" } else { "&" };
            format!("{url}?{query}{joint}{BODY_DIGEST}={}", hex_sha256(message.body))
        });
        let mut message = *message;
        message.url = new_url.as_deref().or(message.url);

        let request = request_to_url(&message)?;
        let fields = signed_fields(&request).map_err(|problem| match problem {
            VerifyError::BadSignature => SignError::new("the URL's bodySHA256 is not the body's"),
            other => SignError::new(other.to_string()),
        })?;
        let url = Url::parse(request.public_url().unwrap_or_default());
        let signature =
            keys.first_live(message.time)?.sha1.sign(|sink| write(&url, &request, &fields, sink));
        let mut signed = Signed::new(vec![
            (Self::ID.to_owned(), header_safe_id(message.id)?.to_owned()),
            (Self::SIGNATURE.to_owned(), Encoding::Base64.encode(signature.as_bytes())),
        ]);
        signed.url = new_url;
        Ok(signed)
    }

    fn examine(
        &self,
        request: &Request<'_>,
        problems: &mut Vec<VerifyError>,
    ) -> Option<SystemTime> {
        problems.extend(signature(request).err());
        None
    }
}
