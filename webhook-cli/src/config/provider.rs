//! Finds a provider by its name, for the file and for the command line.

use webhook_kit::providers::catalogue;
use webhook_kit::{HmacScheme, Provider, ProviderBuilder, providers};

use super::values::header_name;
use super::{AtKey, Invalid};

pub(super) const CUSTOM: &str = "custom";

/// A provider of the catalogue, or `custom` with its scheme. `dashes` stands before a key's name.
pub(crate) fn provider(
    name: Option<&str>,
    scheme: Option<&HmacScheme>,
    dashes: &str,
) -> Result<Provider, Invalid> {
    let scheme_key = format!("{dashes}scheme");
    let is_custom = name.is_some_and(|name| name.trim().eq_ignore_ascii_case(CUSTOM));
    match (is_custom, scheme) {
        (true, Some(scheme)) => {
            scheme.provider(CUSTOM).and_then(ProviderBuilder::build).at(scheme_key)
        }
        (true, None) => {
            let problem = "the provider custom needs it, with signature_header and signed_content";
            Err(Invalid::new(scheme_key, problem))
        }
        (false, Some(_)) => Err(Invalid::new(scheme_key, "only the provider custom takes it")),
        (false, None) => name.and_then(providers::by_name).ok_or_else(|| {
            let names = Vec::from_iter(providers::all().iter().map(|p| p.name().to_owned()));
            let problem = format!("must be one of {}, or {CUSTOM}", names.join(", "));
            Invalid::new(format!("{dashes}provider"), problem)
        }),
    }
}

/// Makes the provider `token` look for the bare secret in this header. `key` names the setting.
pub(crate) fn with_token_header(
    provider: Provider,
    header: Option<&str>,
    key: &str,
) -> Result<Provider, Invalid> {
    match header {
        None => Ok(provider),
        Some(_) if provider.name() != "token" => {
            Err(Invalid::new(key, "only the provider token takes it"))
        }
        Some(name) => catalogue::token_in(header_name(name).at(key)?.as_str()).at(key),
    }
}
