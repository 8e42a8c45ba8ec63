//! The `tls` table, and other PEM files. Their parser's errors are dropped, because they quote.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{self, ServerConfig};

use super::file::read_text;
use super::{AtKey, Invalid};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table: { cert = \"cert.pem\", key = \"key.pem\" }")]
pub(crate) struct TlsConfig {
    cert: PathBuf,
    key: PathBuf,
}

impl TlsConfig {
    pub(crate) fn acceptor(&self) -> Result<TlsAcceptor, Invalid> {
        let (chain, key) = (self.chain().at("tls.cert")?, self.key().at("tls.key")?);
        let mut server = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
            .map_err(|error| match error {
                rustls::Error::InconsistentKeys(_) => {
                    Invalid::new("tls.key", "must be the key of the first certificate in tls.cert")
                }
                rustls::Error::InvalidCertificate(_) => Invalid::new("tls.cert", error),
                _ => Invalid::new("tls.key", error),
            })?;
        server.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(Arc::new(server).into())
    }

    fn chain(&self) -> Result<Vec<CertificateDer<'static>>, String> {
        certificates(&read_text(&self.cert)?)
            .ok_or_else(|| "must be a PEM file of certificates, the server's own first".into())
    }

    fn key(&self) -> Result<PrivateKeyDer<'static>, String> {
        PrivateKeyDer::from_pem_slice(read_text(&self.key)?.as_bytes())
            .map_err(|_| "must be a PEM file with a private key that has no passphrase".into())
    }
}

/// The text of a file of certificate authorities.
pub(super) fn authorities(path: &Path) -> Result<String, String> {
    let pem = Some(read_text(path)?).filter(|pem| certificates(pem).is_some());
    pem.ok_or_else(|| "must be a PEM file, with a line -----BEGIN CERTIFICATE-----".into())
}

fn certificates(pem: &str) -> Option<Vec<CertificateDer<'static>>> {
    let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem.as_bytes()).collect();
    all.ok().filter(|all| !all.is_empty())
}
