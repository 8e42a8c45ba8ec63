//! Judges a server's certificate. The checks are rustls's; this chooses which of them apply.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::{
    CryptoProvider, WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature,
};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use super::pem::Pem;

pub(super) struct Trust {
    pub(super) roots: Roots,
    pub(super) revoked: Option<Pem>,
    pub(super) checks_name: bool,
}

pub(super) enum Roots {
    /// `SSL_CERT_FILE` and `SSL_CERT_DIR` take their place, if set.
    System,
    Only(Pem),
}

#[derive(Debug)]
pub(super) struct Verifier {
    checks: Option<Checks>,
    algorithms: WebPkiSupportedAlgorithms,
}

#[derive(Debug)]
struct Checks {
    chain: Arc<WebPkiServerVerifier>,
    /// The roots that a server may present as its own certificate.
    pinned: Vec<CertificateDer<'static>>,
    checks_name: bool,
}

impl Verifier {
    pub(super) fn load(
        trust: Option<&Trust>,
        provider: &Arc<CryptoProvider>,
    ) -> Result<Self, String> {
        let checks = trust.map(|trust| Checks::load(trust, provider)).transpose()?;
        Ok(Self { checks, algorithms: provider.signature_verification_algorithms })
    }
}

impl Checks {
    fn load(trust: &Trust, provider: &Arc<CryptoProvider>) -> Result<Self, String> {
        let (certificates, name) = match &trust.roots {
            Roots::Only(file) => (file.read("certificates")?, file.name()),
            Roots::System => (rustls_native_certs::load_native_certs().certs, "the system"),
        };
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates.iter().cloned());
        if roots.is_empty() {
            return Err(format!(
                "{name} has no usable root certificate: give `sslrootcert` a file of them, or \
                 install the system's and check `SSL_CERT_FILE` and `SSL_CERT_DIR`"
            ));
        }
        let lists = trust.revoked.as_ref().map(|file| file.read("revocation lists")).transpose()?;
        // A pinned certificate skips the chain, and with it the revocation lists.
        let pinned = if lists.is_none() { certificates } else { Vec::new() };
        let chain = WebPkiServerVerifier::builder_with_provider(roots.into(), Arc::clone(provider))
            .with_crls(lists.unwrap_or_default())
            .enforce_revocation_expiration()
            .build()
            .map_err(|error| format!("`sslcrl` must hold version 2 revocation lists: {error}"))?;
        Ok(Self { chain, pinned, checks_name: trust.checks_name })
    }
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
        let Some(checks) = &self.checks else { return Ok(ServerCertVerified::assertion()) };
        match checks.chain.verify_server_cert(certificate, intermediates, name, ocsp, now) {
            Ok(verified) => return Ok(verified),
            // rustls looks at the name last, so the chain is good.
            Err(Error::InvalidCertificate(
                CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
            )) => {}
            // `openssl req -x509` marks a self-signed certificate as an authority, and libpq takes
            // it as its own root. rustls objects to the mark, but only after it checks the dates.
            Err(error) if is_an_authority(&error) && checks.pinned.contains(certificate) => {}
            Err(error) => return Err(error),
        }
        if checks.checks_name {
            verify_server_name(&ParsedCertificate::try_from(certificate)?, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn is_an_authority(error: &Error) -> bool {
    matches!(webpki_error(error), Some(webpki::Error::CaUsedAsEndEntity))
}

/// The fault of a certificate that rustls has no name of its own for.
pub(super) fn webpki_error(error: &Error) -> Option<&webpki::Error> {
    let Error::InvalidCertificate(CertificateError::Other(other)) = error else { return None };
    other.0.downcast_ref()
}
