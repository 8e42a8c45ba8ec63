//! Sign and verify webhooks by each provider's rules.
//!
//! ```
//! use std::time::SystemTime;
//! use webhook_core::{Request, Secret};
//! use webhook_verify::providers;
//!
//! let github = providers::github([Secret::new("tulip-42")])?;
//! let headers = [("X-Hub-Signature-256", format!("sha256={}", "00".repeat(32)))];
//! let refusal = github.verify(&Request::new(&headers, b"{}"), SystemTime::now()).unwrap_err();
//! assert_eq!(refusal.code(), "bad_signature");
//! # Ok::<(), webhook_core::SecretError>(())
//! ```
//!
//! [`providers`] has the catalogue, [`HmacScheme`] describes any other sender, and [`diagnose`]
//! tells a developer why a check failed. [`orders`] has ready-made orders for some providers.

#![cfg_attr(docsrs, feature(doc_cfg))]

mod content;
mod diagnosis;
mod encoding;
mod hmac_scheme;
mod json;
mod keyring;
mod layout;
mod mac;
pub mod orders;
pub mod providers;
mod schemes;
mod url;

pub use diagnosis::{Hint, Mistake, diagnose};
pub use encoding::{Encoding, SecretEncoding};
pub use hmac_scheme::HmacScheme;
pub use layout::TimeUnit;
pub use mac::Hash;
