//! What the driver needs before it can connect over TLS.

use redis::TlsCertificates;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use webhook_core::store::StoreError;

use crate::address::Address;
use crate::error::misconfigured;

/// Sees to a provider, and returns the roots that replace the system's, if there are any.
pub(crate) fn prepare(
    address: &Address,
    roots: Option<Vec<u8>>,
) -> Result<Option<TlsCertificates>, StoreError> {
    let certificates = roots.map(|pem| trust(pem, address)).transpose()?;
    if address.tls {
        require_provider()?;
    }
    Ok(certificates)
}

/// The driver takes no provider as an argument. With no default one, rustls would panic unless its
/// features name exactly one.
fn require_provider() -> Result<(), StoreError> {
    #[cfg(feature = "tls-aws-lc-rs")]
    if CryptoProvider::get_default().is_none() {
        // This fails only if another thread has just installed one, which does as well.
        let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    }
    CryptoProvider::get_default().map(drop).ok_or_else(|| {
        misconfigured(
            "TLS to Redis needs a rustls provider: call `install_default` on one before \
             connecting, or turn on the feature `tls-aws-lc-rs` of webhook-store-redis",
        )
    })
}

fn trust(pem: Vec<u8>, address: &Address) -> Result<TlsCertificates, StoreError> {
    if !address.tls {
        return Err(misconfigured("a root certificate needs a rediss:// or rediss+cluster:// URL"));
    }
    // The driver would take text with no certificate in it, and then trust nobody.
    if CertificateDer::from_pem_slice(&pem).is_err() {
        return Err(misconfigured(
            "the root certificate must be PEM text with a CERTIFICATE in it",
        ));
    }
    Ok(TlsCertificates { client_tls: None, root_cert: Some(pem) })
}
