use std::time::{Duration, SystemTime, UNIX_EPOCH};

use futures_util::FutureExt;
use proptest::test_runner::{Config, RngSeed};
use webhook_core::*;

pub(crate) const SECRET: &str = "tulip-42";

pub(crate) fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

pub(crate) fn at(seconds: u64) -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(seconds)
}

/// The least that a scheme can be: the header `x-proof` holds a secret, "signed" at 1000 s.
struct Password(Vec<Secret>);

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
        let authentic = Authentic::new(Some(at(1000)));
        self.0.iter().any(matches).then_some(authentic).ok_or(VerifyError::BadSignature)
    }
}

pub(crate) fn provider() -> ProviderBuilder {
    Provider::builder("p", Password(Vec::new()), Coverage::BODY.and_time())
        .secret_headers(&["X-Proof"])
        .event_id(Field::json("/id"))
}

pub(crate) fn source_of(provider: ProviderBuilder) -> Source {
    Source::new("crm", provider.build().unwrap().verifier([Secret::new(SECRET)]).unwrap()).unwrap()
}

pub(crate) fn source() -> Source {
    source_of(provider())
}

pub(crate) fn receive(
    source: &Source,
    request: &Request<'_>,
    now: u64,
) -> Result<Arrival, Refusal> {
    let request_id = RequestId::new("r").unwrap();
    match source.receive(request, &request_id, at(now)).now_or_never().unwrap()? {
        Reception::Events(mut events) => Ok(events.remove(0)),
        Reception::Handshake(_) => panic!("this scheme has no handshake"),
    }
}

/// The event that an authentic request with these headers and this body becomes.
pub(crate) fn arrival(
    source: &Source,
    headers: &[(&str, &str)],
    body: impl AsRef<[u8]>,
) -> Arrival {
    let headers = [headers, &[("x-proof", SECRET)]].concat();
    receive(source, &Request::new(&headers, body.as_ref()), 1000).unwrap()
}
