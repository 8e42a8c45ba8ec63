//! What a TLS handshake must check and present.

use std::net::IpAddr;
use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::PrivateKeyDer;
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, SupportedProtocolVersion};
use webhook_core::store::StoreError;

use super::mode::{Mode, trusts_system};
use super::pem::Pem;
use super::verifier::{Roots, Trust, Verifier};
use crate::error::misconfigured;
use crate::parameters::Parameters;

pub(super) struct Settings {
    provider: Arc<CryptoProvider>,
    /// Where to connect, if not to what the host's name resolves to. sqlx has no getter for it.
    pub(super) address: Option<IpAddr>,
    /// Without it, any certificate will do.
    trust: Option<Trust>,
    /// Our certificate and its key.
    identity: Option<(Pem, Pem)>,
    /// sqlx would present what the environment names, even if the URL says not to.
    withholds_identity: bool,
    versions: Vec<&'static SupportedProtocolVersion>,
    sends_name: bool,
}

impl Settings {
    pub(super) fn read(parameters: &Parameters, mode: Mode) -> Result<Self, StoreError> {
        let certificate_modes = [("disable", true), ("allow", false)];
        let withholds_identity =
            parameters.choice("sslcertmode", &certificate_modes)? == Some(true);
        Ok(Self {
            provider: provider()?,
            address: parameters.get("hostaddr").and_then(|given| given.value.parse().ok()),
            trust: trust(parameters, mode)?,
            identity: if withholds_identity { None } else { identity(parameters)? },
            withholds_identity,
            versions: versions(parameters)?,
            sends_name: parameters.choice("sslsni", &[("0", false), ("1", true)])? != Some(false),
        })
    }

    /// Whether they ask for nothing but encryption.
    pub(super) fn is_default(&self) -> bool {
        self.trust.is_none()
            && self.identity.is_none()
            && !self.withholds_identity
            && self.versions.len() == 2
            && self.sends_name
    }

    /// It reads files, so it blocks.
    pub(super) fn load(&self) -> Result<ClientConfig, String> {
        let verifier = Verifier::load(self.trust.as_ref(), &self.provider)?;
        let builder = ClientConfig::builder_with_provider(Arc::clone(&self.provider))
            .with_protocol_versions(&self.versions)
            .map_err(|error| error.to_string())?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match &self.identity {
            None => builder.with_no_client_auth(),
            Some((certificate, key)) => {
                let chain = certificate.read("certificates")?;
                let secret = key.read::<PrivateKeyDer>("an unencrypted key")?.swap_remove(0);
                builder.with_client_auth_cert(chain, secret).map_err(|error| {
                    let (certificate, key) = (certificate.name(), key.name());
                    format!("{certificate} and {key} must be a certificate and its key: {error}")
                })?
            }
        };
        config.enable_sni = self.sends_name;
        Ok(config)
    }
}

/// The application's choice comes first. The store installs no default of its own.
fn provider() -> Result<Arc<CryptoProvider>, StoreError> {
    let provider = CryptoProvider::get_default().cloned();
    #[cfg(feature = "tls-aws-lc-rs")]
    let provider = provider.or_else(|| Some(rustls::crypto::aws_lc_rs::default_provider().into()));
    provider.ok_or_else(|| {
        misconfigured(
            "TLS to Postgres needs a rustls provider: call `install_default` on one before \
             connecting, or turn on the feature `tls-aws-lc-rs` of webhook-store-postgres",
        )
    })
}

/// As in libpq, a file of roots is used in every mode, and not only in the two that verify.
fn trust(parameters: &Parameters, mode: Mode) -> Result<Option<Trust>, StoreError> {
    let roots = match Pem::find(parameters, "sslrootcert", "root.crt") {
        _ if trusts_system(parameters) => Roots::System,
        Some(file) => Roots::Only(file),
        None if mode == Mode::VerifyFull => Roots::System,
        None if mode == Mode::VerifyCa => return Err(needs_roots(parameters.origin("sslmode"))),
        None => {
            return parameters.get("sslcrl").map_or(Ok(None), |list| Err(needs_roots(list.origin)));
        }
    };
    let revoked = Pem::find(parameters, "sslcrl", "root.crl");
    Ok(Some(Trust { roots, revoked, checks_name: mode == Mode::VerifyFull }))
}

fn needs_roots(origin: &str) -> StoreError {
    misconfigured(format!(
        "the Postgres setting `{origin}` needs an authority to check against: add \
         `sslrootcert=FILE`, or use `sslmode=verify-full` for a public one"
    ))
}

fn identity(parameters: &Parameters) -> Result<Option<(Pem, Pem)>, StoreError> {
    let certificate = Pem::find(parameters, "sslcert", "postgresql.crt");
    let (given, missing) = match (certificate, Pem::find(parameters, "sslkey", "postgresql.key")) {
        (Some(certificate), Some(key)) => return Ok(Some((certificate, key))),
        (Some(certificate), None) => (certificate, "sslkey"),
        (None, Some(key)) if parameters.get("sslkey").is_some() => (key, "sslcert"),
        (None, _) => return Ok(None),
    };
    Err(misconfigured(format!(
        "{} is half of a Postgres client certificate: add `{missing}=FILE`, or \
         `sslcertmode=disable` to present none",
        given.name()
    )))
}

fn versions(parameters: &Parameters) -> Result<Vec<&'static SupportedProtocolVersion>, StoreError> {
    const LOWEST: &str = "ssl_min_protocol_version";
    const HIGHEST: &str = "ssl_max_protocol_version";
    const MINORS: [(&str, u8); 4] = [("TLSv1", 0), ("TLSv1.1", 1), ("TLSv1.2", 2), ("TLSv1.3", 3)];

    let lowest = parameters.choice(LOWEST, &MINORS)?.unwrap_or(2);
    let highest = parameters.choice(HIGHEST, &MINORS[2..])?.unwrap_or(3);
    if lowest > highest {
        let (lowest, highest) = (parameters.origin(LOWEST), parameters.origin(HIGHEST));
        return Err(misconfigured(format!(
            "the Postgres setting `{lowest}` is above `{highest}`: remove one of them"
        )));
    }
    let supported = [(3, &TLS13), (2, &TLS12)].into_iter();
    Ok(supported.filter(|(minor, _)| (lowest..=highest).contains(minor)).map(|v| v.1).collect())
}
