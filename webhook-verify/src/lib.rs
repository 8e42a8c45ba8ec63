#![doc = include_str!("../README.md")]
#![cfg_attr(docsrs, feature(doc_cfg))]

#[cfg(feature = "aws-lc-rs")]
mod aws_lc;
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
mod query;
mod schemes;
mod url;

pub use diagnosis::{Hint, Mistake, diagnose};
pub use encoding::{Encoding, SecretEncoding};
pub use hmac_scheme::HmacScheme;
pub use layout::TimeUnit;
pub use mac::Hash;
