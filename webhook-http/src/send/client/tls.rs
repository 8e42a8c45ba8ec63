//! Which certificates are trusted.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::verify_server_name;
use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, Error, SignatureScheme};
use tokio_rustls::TlsConnector;
use webhook_core::ConfigError;
use webpki::Error::{CaUsedAsEndEntity, UnknownIssuer};

use super::failure::Failure;
use super::socket::Stream;

/// Loading the system's roots takes milliseconds and a hundred kilobytes. Clients that are made
/// together share them, and a later reload reads them again.
const SHARED_FOR: Duration = Duration::from_secs(5);

/// How DER begins a common name: the length and the value of its object identifier.
const COMMON_NAME: [u8; 5] = [0x06, 0x03, 0x55, 0x04, 0x03];
/// The same for the extension with alternative names.
const OTHER_NAMES: [u8; 5] = [0x06, 0x03, 0x55, 0x1d, 0x11];

#[derive(Clone)]
pub(in crate::send) struct Trust(TlsConnector);

impl Trust {
    /// The system's roots, and the certificates in these PEM texts.
    pub(in crate::send) fn new(bundles: &[Vec<u8>]) -> Result<Self, ConfigError> {
        static SYSTEM: Mutex<Option<(Trust, Instant)>> = Mutex::new(None);
        if !bundles.is_empty() {
            return Self::load(
                bundles.iter().map(|pem| parse(pem)).collect::<Result<Vec<_>, _>>()?.concat(),
            );
        }
        let mut system = SYSTEM.lock().unwrap_or_else(PoisonError::into_inner);
        match system.as_ref().filter(|(_, loaded)| loaded.elapsed() < SHARED_FOR) {
            Some((trust, _)) => Ok(trust.clone()),
            None => Ok(system.insert((Self::load(Vec::new())?, Instant::now())).0.clone()),
        }
    }

    fn load(listed: Vec<CertificateDer<'static>>) -> Result<Self, ConfigError> {
        let unusable =
            |error| ConfigError::new(format!("cannot load the root certificates: {error}"));
        // The application's choice comes first.
        let provider = CryptoProvider::get_default().cloned();
        let provider = provider.unwrap_or_else(|| aws_lc_rs::default_provider().into());
        // rustls would let any root vouch for other hosts, whatever its certificate says.
        let authorities = listed.iter().filter(|it| !is_only_a_servers(it));
        let roots = rustls_platform_verifier::Verifier::new_with_extra_roots(
            authorities.cloned(),
            provider.clone(),
        );
        let verifier = Verifier { roots: roots.map_err(unusable)?, listed };
        let mut config = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(unusable)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier))
            .with_no_client_auth();
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(Self(Arc::new(config).into()))
    }

    pub(super) async fn shake_hands(
        &self,
        host: &str,
        stream: Box<dyn Stream>,
    ) -> Result<Box<dyn Stream>, Failure> {
        let name = ServerName::try_from(host.trim_matches(['[', ']']).to_owned());
        let secured = self.0.connect(name.map_err(|_| Failure::Url)?, stream).await;
        Ok(Box::new(secured.map_err(|error| Failure::of_connecting(&error))?))
    }
}

fn parse(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, ConfigError> {
    let found = CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>().ok();
    found.filter(|found| !found.is_empty()).ok_or_else(|| {
        ConfigError::new("root certificates must be PEM, starting with -----BEGIN CERTIFICATE-----")
    })
}

/// Also takes a server's own certificate if that very one is listed, as curl does. One from
/// `openssl req -x509` is marked as an authority and has only a common name, and rustls refuses both.
#[derive(Debug)]
struct Verifier {
    roots: rustls_platform_verifier::Verifier,
    listed: Vec<CertificateDer<'static>>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self.roots.verify_server_cert(certificate, intermediates, name, ocsp, now) {
            Err(_) if self.listed.contains(certificate) && is_current(certificate, now) => {
                match verify_server_name(&ParsedCertificate::try_from(certificate)?, name) {
                    Err(_) if has_only_this_common_name(certificate, name) => {}
                    named => named?,
                }
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.roots.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.roots.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.roots.supported_verify_schemes()
    }
}

/// What webpki says of a server's certificate when it has no roots. It looks at the dates first, then
/// at whether the certificate is an authority's, and last for its issuer.
fn objection_to(certificate: &CertificateDer<'_>, now: UnixTime) -> Option<webpki::Error> {
    let parsed = webpki::EndEntityCert::try_from(certificate).ok()?;
    parsed.verify_for_usage(&[], &[], &[], now, webpki::KeyUsage::server_auth(), None, None).err()
}

/// One that has expired is judged as of its last moment, or it would then pass for an authority's.
fn is_only_a_servers(certificate: &CertificateDer<'_>) -> bool {
    let when = match objection_to(certificate, UnixTime::now()) {
        Some(webpki::Error::CertExpired { not_after, .. }) => not_after,
        Some(webpki::Error::CertNotValidYet { not_before, .. }) => not_before,
        _ => UnixTime::now(),
    };
    objection_to(certificate, when) == Some(UnknownIssuer)
}

fn is_current(certificate: &CertificateDer<'_>, now: UnixTime) -> bool {
    matches!(objection_to(certificate, now), Some(CaUsedAsEndEntity | UnknownIssuer))
}

/// A common name counts only where there is no other name. The certificate is the operator's own, so
/// finding the name's encoding in its subject is proof enough.
fn has_only_this_common_name(certificate: &CertificateDer<'_>, name: &ServerName<'_>) -> bool {
    let Ok(parsed) = webpki::EndEntityCert::try_from(certificate) else { return false };
    let host = name.to_str();
    let is_it = |field: &[u8]| match field.strip_prefix(&COMMON_NAME) {
        Some([_string_type, length, text @ ..]) => {
            usize::from(*length) == host.len() && text.eq_ignore_ascii_case(host.as_bytes())
        }
        _ => false,
    };
    !certificate.windows(OTHER_NAMES.len()).any(|it| it == OTHER_NAMES)
        && parsed.subject().windows(COMMON_NAME.len() + 2 + host.len()).any(is_it)
}
