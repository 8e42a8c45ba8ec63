use std::error::Error;
use std::io::{self, ErrorKind};
use std::time::Duration;

use webhook_core::{BoxError, ConfigError, Postpone};

/// `ENFILE` and `EMFILE`, or Winsock's equivalents, for which `ErrorKind` has no name.
const OUT_OF_FILES: [i32; 2] = if cfg!(windows) { [10_055, 10_024] } else { [23, 24] };

/// Why a call got no status, in words for the endpoint's owner. It never holds the URL.
#[derive(Debug, Clone, thiserror::Error)]
pub(super) enum Failure {
    #[error("the endpoint's URL is not a valid http or https URL")]
    Url,
    #[error("address not allowed: {0}")]
    NotAllowed(ConfigError),
    #[error("DNS lookup failed: {0}")]
    Dns(String),
    #[error("connection refused: nothing listens on the endpoint's port")]
    Refused,
    #[error("connection failed: {0}")]
    Connect(String),
    #[error("TLS failed: {0}")]
    Tls(String),
    #[error(
        "TLS failed: no trusted authority issued the certificate, or the server left out its \
         intermediate certificates"
    )]
    UnknownIssuer,
    #[error("timed out: no connection was made")]
    ConnectTimeout,
    #[error("timed out: no answer within {0:?}")]
    Timeout(Duration),
    #[error("no valid HTTP answer: {0}")]
    Exchange(String),
    /// This one is not the endpoint's doing.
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

    /// A shortage is no fault of the endpoint's, so it must not cost the delivery an attempt.
    pub(super) fn for_dispatcher(self) -> BoxError {
        match self {
            Self::Shortage(_) => Postpone::new(self).into(),
            _ => self.into(),
        }
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let causes = || std::iter::successors(Some(&error as &(dyn Error + 'static)), cause_of);
        if let Some(ours) = causes().find_map(|cause| cause.downcast_ref::<Self>()) {
            return ours.clone();
        }
        let root = causes().last().unwrap_or(&error);
        let unknown_issuer = rustls::Error::from(rustls::CertificateError::UnknownIssuer);
        match root.downcast_ref::<io::Error>().map(io::Error::kind) {
            Some(ErrorKind::ConnectionRefused) => Self::Refused,
            _ if root.downcast_ref().is_some_and(is_out_of_files) => {
                Self::Shortage(root.to_string())
            }
            _ if root.downcast_ref() == Some(&unknown_issuer) => Self::UnknownIssuer,
            _ if root.is::<rustls::Error>() => Self::Tls(root.to_string()),
            _ if error.is_builder() => Self::Url,
            _ if !error.is_connect() => Self::Exchange(root.to_string()),
            _ if error.is_timeout() => Self::ConnectTimeout,
            _ => Self::Connect(root.to_string()),
        }
    }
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
