//! PayPal signs with RSA, and names its certificate in a header.

use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use crc::{CRC_32_ISO_HDLC, Crc};
use webhook_core::{
    Authentic, ConfigError, Coverage, Fetch, Field, Message, Provider, ProviderBuilder,
    ReplayWindow, Request, Secret, SignError, Signed, Trust, VerifyError,
};

use super::certificate::Served;
use super::keys::{Algorithm, PrivateKey};
use super::rule::{Rule, expect, untrusted};
use super::{Environment, from_unix_seconds, is_plain_name, rfc3339};
use crate::layout::{Header, header_safe_id};

static ID: Header = Header::new("PAYPAL-TRANSMISSION-ID");
static TIME: Header = Header::new("PAYPAL-TRANSMISSION-TIME");
static SIGNATURE: Header = Header::new("PAYPAL-TRANSMISSION-SIG");
static CERTIFICATE_URL: Header = Header::new("PAYPAL-CERT-URL");
static ALGORITHM: Header = Header::new("PAYPAL-AUTH-ALGO");
static CRC: Crc<u32> = Crc::<u32>::new(&CRC_32_ISO_HDLC);

const ALGORITHM_NAME: &str = "SHA256withRSA";
const CERTIFICATES: &str = "/v1/notifications/certs/";
const CERTIFICATE: Served =
    Served(|name| name.starts_with("messageverificationcerts") && name.ends_with(".paypal.com"));

/// PayPal, for the webhook that has this id in the developer dashboard.
pub fn paypal(environment: Environment, webhook_id: &str) -> Result<Provider, ConfigError> {
    let webhook_id = webhook_id.trim();
    if !is_plain_name(webhook_id) {
        return Err(ConfigError::new(
            "webhook_id must be the Webhook ID that PayPal's dashboard shows beside the URL",
        ));
    }
    if webhook_id.starts_with("WH-") {
        return Err(ConfigError::new(
            "webhook_id starts with WH-, as the id of an event does; give the id of the webhook",
        ));
    }
    if webhook_id == "WEBHOOK_ID" && environment == Environment::Production {
        return Err(ConfigError::new(
            "webhook_id is that of PayPal's simulator, which signs for anyone; give your own",
        ));
    }
    PayPal { environment, webhook_id: webhook_id.to_owned() }.into_provider()
}

pub(super) struct PayPal {
    environment: Environment,
    webhook_id: String,
}

struct Transmission<'a> {
    id: &'a [u8],
    time: &'a [u8],
    signed_at: SystemTime,
    signature: Vec<u8>,
    certificate_url: &'a str,
}

impl<'a> Transmission<'a> {
    fn read(request: &Request<'a>) -> Result<Self, VerifyError> {
        let signature = BASE64_STANDARD.decode(SIGNATURE.read(request)?);
        let signature = signature.map_err(|_| SIGNATURE.malformed("it is not base64"))?;
        let (id, time) = (ID.read(request)?, TIME.read(request)?);
        if id.is_empty() {
            return Err(ID.malformed("it is empty"));
        }
        let signed_at = str::from_utf8(time).unwrap_or_default().parse::<jiff::Timestamp>();
        let signed_at = signed_at.map_err(|_| TIME.malformed("it is not an RFC 3339 time"))?;
        let signed_at = from_unix_seconds(signed_at.as_second());
        if !ALGORITHM.read(request)?.eq_ignore_ascii_case(ALGORITHM_NAME.as_bytes()) {
            return Err(ALGORITHM.malformed("it is not SHA256withRSA"));
        }
        let certificate_url = str::from_utf8(CERTIFICATE_URL.read(request)?).unwrap_or_default();
        Ok(Self { id, time, signed_at, signature, certificate_url })
    }
}

impl PayPal {
    fn content(&self, id: &[u8], time: &[u8], body: &[u8]) -> Vec<u8> {
        let crc = CRC.checksum(body).to_string();
        [id, time, self.webhook_id.as_bytes(), crc.as_bytes()].join(&b'|')
    }

    fn check_url(&self, url: &str) -> Result<(), VerifyError> {
        let origin = url.split_once(CERTIFICATES).filter(|(_, name)| is_plain_name(name));
        let is_here =
            |environment| origin.is_some_and(|(it, _)| origins(environment).contains(&it));
        if !is_here(Environment::Production) && !is_here(Environment::Sandbox) {
            return Err(untrusted("PAYPAL-CERT-URL is not where PayPal keeps its certificates"));
        }
        expect("environment", is_here(self.environment))
    }
}

fn origins(environment: Environment) -> [&'static str; 2] {
    match environment {
        Environment::Production => ["https://api.paypal.com", "https://api-m.paypal.com"],
        Environment::Sandbox => {
            ["https://api.sandbox.paypal.com", "https://api-m.sandbox.paypal.com"]
        }
    }
}

impl Rule for PayPal {
    const NAME: &str = "paypal";
    const TRUST: Trust = Trust::Fetched;
    // Only a CRC-32 of the body is signed, and another body can be made to have the same.
    const COVERAGE: Coverage = Coverage::NOTHING.and_time();
    const ALGORITHM: Algorithm = Algorithm::RsaSha256;

    fn describe(provider: ProviderBuilder) -> ProviderBuilder {
        provider
            .media_types(&["application/json"])
            .event_id(Field::json("/id"))
            .event_type(Field::json("/event_type"))
            .event_time(Field::json("/create_time"))
            .delivery_id(Field::header(&*ID.name))
            .single_use_token(Field::header(&*ID.name))
            .secret_headers(&[&SIGNATURE.name])
            .known_headers(&[&TIME.name, &CERTIFICATE_URL.name, &ALGORITHM.name])
            .retry_horizon(Duration::from_hours(3 * 24))
            // A retry may carry the first time.
            .window(ReplayWindow::new(Duration::from_hours(4 * 24)))
    }

    fn examine(request: &Request<'_>) -> Result<Option<SystemTime>, VerifyError> {
        Ok(Some(Transmission::read(request)?.signed_at))
    }

    fn key_fetch(
        &self,
        request: &Request<'_>,
        _: Option<&Secret>,
    ) -> Result<Option<Fetch>, VerifyError> {
        let url = Transmission::read(request)?.certificate_url;
        self.check_url(url)?;
        Ok(Some(CERTIFICATE.fetch(url)))
    }

    fn check(&self, request: &Request<'_>, now: SystemTime) -> Result<Authentic, VerifyError> {
        let sent = Transmission::read(request)?;
        self.check_url(sent.certificate_url)?;
        let content = self.content(sent.id, sent.time, request.body());
        CERTIFICATE.key(request, now)?.verify(Self::ALGORITHM, &content, &sent.signature)?;
        Ok(Authentic::new(Some(sent.signed_at)))
    }

    fn sign(&self, key: &PrivateKey, message: &Message<'_>) -> Result<Signed, SignError> {
        let (id, time) = (header_safe_id(message.id)?, rfc3339(message.time)?);
        let signature = key.sign(&self.content(id.as_bytes(), time.as_bytes(), message.body))?;
        let [origin, _] = origins(self.environment);
        let headers = [
            (&ID, id.to_owned()),
            (&TIME, time),
            (&SIGNATURE, BASE64_STANDARD.encode(signature)),
            (&CERTIFICATE_URL, format!("{origin}{CERTIFICATES}CERT-{}", key.id())),
            (&ALGORITHM, ALGORITHM_NAME.to_owned()),
        ];
        Ok(Signed::new(headers.map(|(header, value)| (header.name.to_string(), value)).into()))
    }
}
