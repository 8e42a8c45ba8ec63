//! The providers whose keys are fetched, or come in a chain of certificates.
//!
//! Each signs for all its customers alike, so a good signature alone proves little. These functions
//! take what ties a message to you, and return a [`Provider`] that checks it.
//!
//! ```
//! use webhook_verify::providers::fetched::{self, Environment};
//!
//! let verifier = fetched::paypal(Environment::Production, "8PT597110X687430L")?.verifier([])?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Verifying does no I/O: [`Verifier::key_fetch`](webhook_core::Verifier::key_fetch) names the call
//! that gets the key, and a source makes it through its resolver.

mod apple;
mod certificate;
mod google;
mod jws;
mod keys;
mod paypal;
mod plaid;
mod rule;
mod sns;

use std::str::FromStr;
use std::time::SystemTime;

use webhook_core::time::{from_unix_micros, to_unix_micros};
use webhook_core::{ConfigError, Provider, SignError};

pub use self::apple::{apple, apple_with_root};
pub use self::google::google_pubsub;
pub use self::jws::unverified_claims;
pub use self::paypal::paypal;
pub use self::plaid::plaid;
use self::rule::Rule;
pub use self::sns::sns;

/// These providers with nothing to expect, for the catalogue. They inspect, and cannot verify.
pub(super) fn described() -> [Provider; 5] {
    [
        apple::Apple::described(),
        google::Google::described(),
        paypal::PayPal::described(),
        plaid::Plaid::described(),
        sns::Sns::described(),
    ]
}

/// Which of a provider's two systems a source listens to. It never accepts both, since anyone can
/// make a purchase in a sandbox.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Environment {
    /// The real one, which PayPal calls live.
    Production,
    /// The one for tests.
    Sandbox,
}

impl Environment {
    fn as_str(self) -> &'static str {
        match self {
            Self::Production => "production",
            Self::Sandbox => "sandbox",
        }
    }
}

/// Reads `production`, `live` or `sandbox`, in any letter case.
impl FromStr for Environment {
    type Err = ConfigError;

    fn from_str(text: &str) -> Result<Self, ConfigError> {
        match text.trim().to_ascii_lowercase().as_str() {
            "production" | "live" => Ok(Self::Production),
            "sandbox" => Ok(Self::Sandbox),
            _ => Err(ConfigError::new("must be production or sandbox")),
        }
    }
}

/// Whether the text is a short name that is safe in a URL's path and in a log.
fn is_plain_name(text: &str) -> bool {
    (1..=256).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}

fn unix_seconds(time: SystemTime) -> i64 {
    to_unix_micros(time) / 1_000_000
}

fn from_unix_seconds(seconds: i64) -> SystemTime {
    from_unix_micros(seconds.saturating_mul(1_000_000))
}

fn rfc3339(time: SystemTime) -> Result<String, SignError> {
    let time = jiff::Timestamp::from_second(unix_seconds(time));
    time.map(|time| time.to_string()).map_err(|_| SignError::new("the time is beyond the calendar"))
}
