use std::error::Error;
use std::io::{self, ErrorKind};
use std::time::Duration;

use http::StatusCode;
use rustls::{AlertDescription, CertificateError};
use webhook_core::{BoxError, ConfigError, Postpone};

/// `ENFILE` and `EMFILE`, or Winsock's equivalents, for which `ErrorKind` has no name.
const OUT_OF_FILES: [i32; 2] = if cfg!(windows) { [10_055, 10_024] } else { [23, 24] };

/// Why a call got no status, in words for the endpoint's owner. It never holds the URL.
#[derive(Debug, Clone, thiserror::Error)]
pub(in crate::send) enum Failure {
    #[error("the endpoint's URL is not a valid http or https URL")]
    Url,
    #[error("address not allowed: {0}")]
    NotAllowed(ConfigError),
    #[error("DNS lookup failed: {0}")]
    Dns(String),
    #[error("connection refused: nothing listens on the port")]
    Refused,
    #[error("connection failed: {0}")]
    Connect(String),
    #[error("TLS failed: {0}")]
    Tls(String),
    #[error("connection failed: the sender's proxy answered {0}")]
    Tunnel(StatusCode),
    #[error("timed out: no connection was made")]
    ConnectTimeout,
    #[error("timed out: no answer within {0:?}")]
    Timeout(Duration),
    #[error("no valid HTTP answer: {0}")]
    Exchange(String),
    /// This one and the next are not the endpoint's doing.
    #[error("the sender's proxy {0}")]
    Proxy(String),
    #[error("the sender is out of resources: {0}")]
    Shortage(String),
}

impl Failure {
    /// Call it on the lookup's thread. Where glibc cannot open its files, it may say that the name
    /// is unknown, and only `errno` tells.
    pub(super) fn of_lookup(error: io::Error) -> Self {
        match io::Error::last_os_error() {
            errno if is_out_of_files(&errno) => Self::Shortage(errno.to_string()),
            _ => Self::Dns(error.to_string()),
        }
    }

    pub(super) fn of_connecting(error: &(dyn Error + 'static)) -> Self {
        let root = causes(error).last().unwrap_or(error);
        match root.downcast_ref::<io::Error>().map(io::Error::kind) {
            Some(ErrorKind::ConnectionRefused) => Self::Refused,
            Some(ErrorKind::TimedOut) => Self::ConnectTimeout,
            _ if root.downcast_ref().is_some_and(is_out_of_files) => {
                Self::Shortage(root.to_string())
            }
            _ if root.is::<tokio::time::error::Elapsed>() => Self::ConnectTimeout,
            _ => root.downcast_ref().map_or_else(|| Self::Connect(root.to_string()), Self::of_tls),
        }
    }

    /// rustls names most causes as its protocol does, which says little to an endpoint's owner.
    fn of_tls(error: &rustls::Error) -> Self {
        use rustls::Error::{AlertReceived, InvalidCertificate, InvalidMessage, PeerIncompatible};
        let words = match error {
            InvalidCertificate(CertificateError::UnknownIssuer) => {
                "no trusted authority issued the certificate, or the server left out its \
                 intermediate certificates"
            }
            InvalidCertificate(CertificateError::Other(other)) => match other.0.downcast_ref() {
                Some(webpki::Error::CaUsedAsEndEntity) => {
                    "the certificate is self-signed or an authority's own, and is not trusted"
                }
                Some(webpki::Error::UnsupportedCertVersion) => {
                    "the certificate is X.509 version 1; issue it again with a subjectAltName"
                }
                _ => return Self::Tls(error.to_string()),
            },
            AlertReceived(
                AlertDescription::HandshakeFailure | AlertDescription::InsufficientSecurity,
            ) => {
                "the server shares no cipher with us, or wants a client certificate. It needs TLS \
                 1.3, or TLS 1.2 with ECDHE and AES-GCM or ChaCha20; CBC ciphers are not supported"
            }
            AlertReceived(AlertDescription::ProtocolVersion) | PeerIncompatible(_) => {
                "the server supports neither TLS 1.2 nor TLS 1.3 with today's ciphers"
            }
            AlertReceived(AlertDescription::CertificateRequired) => {
                "the server wants a client certificate"
            }
            AlertReceived(AlertDescription::UnrecognisedName) => {
                "the server has no certificate for this name"
            }
            InvalidMessage(_) => "the port does not speak TLS, and may be for plain HTTP",
            _ => return Self::Tls(error.to_string()),
        };
        Self::Tls(words.to_owned())
    }

    /// What is no fault of the endpoint's must not cost the delivery an attempt.
    pub(in crate::send) fn for_dispatcher(self) -> BoxError {
        match self {
            Self::Shortage(_) | Self::Proxy(_) => Postpone::new(self).into(),
            _ => self.into(),
        }
    }
}

impl From<hyper_util::client::legacy::Error> for Failure {
    fn from(error: hyper_util::client::legacy::Error) -> Self {
        if let Some(ours) = causes(&error).find_map(|cause| cause.downcast_ref::<Self>()) {
            return ours.clone();
        }
        // In TLS 1.3, a refusal can arrive after the handshake.
        let root = causes(&error).last().unwrap_or(&error);
        root.downcast_ref().map_or_else(|| Self::Exchange(root.to_string()), Self::of_tls)
    }
}

fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), cause_of)
}

fn is_out_of_files(error: &io::Error) -> bool {
    error.raw_os_error().is_some_and(|code| OUT_OF_FILES.contains(&code))
}

/// `source` alone would skip the error that an I/O error wraps.
fn cause_of<'a>(error: &&'a (dyn Error + 'static)) -> Option<&'a (dyn Error + 'static)> {
    match error.downcast_ref::<io::Error>() {
        Some(error) => error.get_ref().map(|inner| inner as _),
        None => (*error).source(),
    }
}
