//! Requests, the rules that sign and check them, and what is known about each provider.

pub(crate) mod answer;
pub(crate) mod batch;
pub(crate) mod coverage;
pub(crate) mod fetch;
pub(crate) mod field;
pub(crate) mod headers;
pub(crate) mod inspection;
pub(crate) mod json;
mod multipart;
pub(crate) mod provider;
pub(crate) mod request;
pub(crate) mod scheme;
pub(crate) mod signer;
pub(crate) mod verifier;
pub(crate) mod window;
