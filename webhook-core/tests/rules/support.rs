use std::time::{Duration, SystemTime, UNIX_EPOCH};

use futures_util::FutureExt;
use proptest::test_runner::{Config, RngSeed};
use webhook_core::*;

pub(crate) const SECRET: &str = "tulip-42";
pub(crate) const PROOF: [(&str, &str); 1] = [("x-proof", SECRET)];
/// The body that the test scheme takes for a handshake.
pub(crate) const PING: &[u8] = b"ping";

pub(crate) fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

pub(crate) fn at(seconds: u64) -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(seconds)
}

/// The least that a scheme can be: the header `x-proof` holds a secret, "signed" at 1000 s.
#[derive(Default)]
pub(crate) struct Password(Vec<Secret>);

impl Scheme for Password {
    fn checker(&self, secrets: &[Secret]) -> Result<Box<dyn Checker>, SecretError> {
        Ok(Box::new(Password(secrets.to_vec())))
    }

    fn signer(&self, _: &[Secret]) -> Result<Box<dyn Signer>, SecretError> {
        Err(SecretError::new("it only checks"))
    }
}

impl Checker for Password {
    fn check(&self, request: &Request<'_>, _: SystemTime) -> Result<Authentic, VerifyError> {
        let matches =
            |secret: &Secret| request.header("x-proof") == Some(secret.expose().as_bytes());
        let index = self.0.iter().position(matches).ok_or(VerifyError::BadSignature)?;
        Ok(Authentic::new(Some(at(1000))).by_secret(index))
    }

    fn handshake(&self, request: &Request<'_>, _: Authentic) -> Option<Answer> {
        (request.body() == PING).then_some(Answer::empty(204))
    }
}

pub(crate) fn provider() -> ProviderBuilder {
    Provider::builder("p", Password::default(), Coverage::BODY.and_time())
        .secret_headers(&["X-Proof"])
        .event_id(Field::json("/id"))
}

pub(crate) fn source_of(provider: ProviderBuilder) -> Source {
    Source::new("crm", provider.build().unwrap().verifier([Secret::new(SECRET)]).unwrap()).unwrap()
}

pub(crate) fn source() -> Source {
    source_of(provider())
}

pub(crate) fn reception(
    source: &Source,
    request: &Request<'_>,
    now: u64,
) -> Result<Reception, Refusal> {
    source.receive(request, &RequestId::new("r").unwrap(), at(now)).now_or_never().unwrap()
}

pub(crate) fn receive(
    source: &Source,
    request: &Request<'_>,
    now: u64,
) -> Result<Arrival, Refusal> {
    match reception(source, request, now)? {
        Reception::Events(mut events) => Ok(events.remove(0)),
        Reception::Handshake(answer) => panic!("a handshake: {answer:?}"),
    }
}

/// The event that an authentic request with these headers and this body becomes.
pub(crate) fn arrival(
    source: &Source,
    headers: &[(&str, &str)],
    body: impl AsRef<[u8]>,
) -> Arrival {
    let headers = [headers, &PROOF].concat();
    receive(source, &Request::new(&headers, body.as_ref()), 1000).unwrap()
}

pub(crate) fn paid() -> EventType {
    EventType::new("order.paid").unwrap()
}

/// A healthy endpoint, with the secret in its URL and its credentials.
pub(crate) fn endpoint() -> Endpoint {
    let (url, credentials) = (format!("https://h.test/{SECRET}"), Credentials::from_stored(SECRET));
    let settings = EndpointSettings::new(url, Vec::new(), credentials, store::Token::new([1; 16]));
    Endpoint::new(
        1,
        EndpointId::new("ep_1").unwrap(),
        Tenant::new("acme").unwrap(),
        settings,
        at(0),
    )
}
