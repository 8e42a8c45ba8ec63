//! What the rules need to know of an X.509 certificate.

use std::ops::RangeInclusive;
use std::time::SystemTime;

use der::asn1::{AnyRef, GeneralizedTime, ObjectIdentifier, UtcTime};
use der::{Decode, SliceReader, Tagged};
use rustls_pki_types::CertificateDer;
use rustls_pki_types::pem::PemObject;
use webhook_core::{Fetch, Request, VerifyError};
use webpki::EndEntityCert;

use super::keys::PublicKey;
use super::rule::{fetched_key, untrusted};

pub(super) struct Certificate {
    pub(super) key: PublicKey,
    pub(super) validity: RangeInclusive<SystemTime>,
    names: Vec<String>,
    extensions: Vec<ObjectIdentifier>,
}

impl Certificate {
    /// The first certificate of a PEM file.
    pub(super) fn from_pem(pem: &[u8]) -> Option<Self> {
        Self::from_der(&CertificateDer::from_pem_slice(pem).ok()?)
    }

    pub(super) fn from_der(der: &CertificateDer<'_>) -> Option<Self> {
        let parsed = EndEntityCert::try_from(der).ok()?;
        // webpki has checked the structure, but shows neither dates nor unknown extensions. RFC 5280
        // puts the dates after the version, serial number, algorithm and issuer.
        let signed = elements(AnyRef::from_der(der).ok()?).next()?;
        let mut dates = elements(elements(signed).nth(4)?).map(time);
        let is_extensions = |field: &AnyRef<'_>| {
            field.tag().is_context_specific() && field.tag().number().value() == 3
        };
        let extensions =
            elements(signed).filter(is_extensions).flat_map(elements).flat_map(elements);
        Some(Self {
            key: PublicKey::Encoded(parsed.subject_public_key_info().to_vec()),
            validity: dates.next()??..=dates.next()??,
            names: parsed.valid_dns_names().map(str::to_ascii_lowercase).collect(),
            extensions: extensions.filter_map(|it| elements(it).next()?.decode_as().ok()).collect(),
        })
    }

    pub(super) fn has_extension(&self, id: ObjectIdentifier) -> bool {
        self.extensions.contains(&id)
    }
}

/// A certificate that a provider serves at a URL of its own, under a name that this function knows.
///
/// Its issuer is not checked. The TLS connection to the provider's exact host has already shown
/// whose it is, by the same public authorities that a chain would lead to. A chain could thus only
/// refuse authentic events: SNS serves no intermediate, and neither provider names its root.
#[derive(Clone, Copy)]
pub(super) struct Served(pub(super) fn(&str) -> bool);

impl Served {
    pub(super) fn fetch(self, url: &str) -> Fetch {
        Fetch::get(url).validated_by(move |document| self.read(document).map(drop))
    }

    /// The key of the certificate that was fetched for this request.
    pub(super) fn key(
        self,
        request: &Request<'_>,
        now: SystemTime,
    ) -> Result<PublicKey, VerifyError> {
        let certificate = self.read(fetched_key(request)?).map_err(untrusted)?;
        match certificate.validity.contains(&now) {
            true => Ok(certificate.key),
            false => Err(untrusted("its certificate has expired, or is not yet valid")),
        }
    }

    fn read(self, document: &[u8]) -> Result<Certificate, &'static str> {
        let certificate =
            Certificate::from_pem(document).ok_or("it is not a certificate in PEM")?;
        match certificate.names.iter().any(|name| self.0(name)) {
            true => Ok(certificate),
            false => Err("its certificate does not have the name that the provider signs under"),
        }
    }
}

fn elements(outer: AnyRef<'_>) -> impl Iterator<Item = AnyRef<'_>> {
    let mut reader = SliceReader::new(outer.value()).ok();
    std::iter::from_fn(move || AnyRef::decode(reader.as_mut()?).ok())
}

fn time(value: AnyRef<'_>) -> Option<SystemTime> {
    let short = value.decode_as().map(|time: UtcTime| time.to_unix_duration());
    let since =
        short.or_else(|_| value.decode_as().map(|it: GeneralizedTime| it.to_unix_duration()));
    SystemTime::UNIX_EPOCH.checked_add(since.ok()?)
}
