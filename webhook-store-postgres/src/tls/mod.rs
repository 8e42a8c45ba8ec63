//! Whether and how a connection is encrypted, by libpq's rules.

#[cfg(any(test, not(feature = "tls")))]
mod absent;
mod driver;
mod mode;
#[cfg(feature = "tls")]
mod pem;
#[cfg(feature = "tls")]
mod settings;
#[cfg(feature = "tls")]
mod transport;
#[cfg(feature = "tls")]
mod tunnel;
#[cfg(feature = "tls")]
mod verifier;

#[cfg(not(feature = "tls"))]
pub(crate) use self::absent::{Transport, Tunnel};
#[cfg(feature = "tls")]
pub(crate) use self::{transport::Transport, tunnel::Tunnel};
