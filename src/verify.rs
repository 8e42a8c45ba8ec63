//! The parts of signing and verifying that only a scheme of your own, or a close look at an error,
//! needs. Start with [`providers`](crate::providers) or [`HmacScheme`](crate::HmacScheme).

pub use webhook_core::{
    Authentic, Coverage, Fetch, FixedKey, Headers, Inspection, KeyResolver, ReplayWindow,
    SecretError, SignError, Signed, Trust, VerifyError,
};
pub use webhook_verify::{Encoding, Hash, Hint, Mistake, SecretEncoding, TimeUnit};
