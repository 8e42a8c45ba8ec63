//! Sign and verify webhooks by each provider's rules.

mod content;
mod encoding;
mod keyring;
mod layout;
mod mac;
pub mod providers;
mod schemes;

pub use encoding::{Encoding, SecretEncoding};
pub use layout::TimeUnit;
pub use mac::Hash;
pub use schemes::HmacScheme;
