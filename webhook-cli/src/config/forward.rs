//! `forward_to` and the keys that go with it, which sources and notices share.

use std::time::Duration;

use webhook_kit::{Forwarder, Secret, providers};

use super::{AtKey, Invalid, secrets};

const UNSIGNED: &str = "this target is beyond loopback, and could not tell our calls from a \
                        stranger's; add forward_secret_env = [\"NAME\"], or put a user and \
                        password in the URL, or else add dangerously_forward_unsigned = true";

pub(super) fn forwarder(
    url: Option<&str>,
    secret_env: Option<&[String]>,
    may_be_unsigned: bool,
    timeout: Duration,
) -> Result<Option<Forwarder>, Invalid> {
    let signing = secret_env.map(signing_secrets).transpose()?;
    let Some(url) = url else { return Ok(None) };
    let forwarder = Forwarder::new(url).at("forward_to")?.timeout(timeout);
    let forwarder = match signing {
        Some(secrets) => forwarder.signed_with(secrets).at("forward_secret_env")?,
        None if may_be_unsigned => forwarder.dangerously_forward_unsigned(),
        None => forwarder,
    };
    // The library's error names methods, where a file needs keys.
    forwarder.validate().map_err(|_| UNSIGNED).at("forward_to")?;
    Ok(Some(forwarder))
}

fn signing_secrets(names: &[String]) -> Result<Vec<Secret>, Invalid> {
    let named = secrets::at_least_one("forward_secret_env", names)?;
    secrets::checked(named, |one| providers::catalogue::standard().signer(one))
}
