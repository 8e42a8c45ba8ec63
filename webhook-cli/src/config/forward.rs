//! `forward_to` and `forward_secret_env`, which sources and notices share.

use std::time::Duration;

use webhook_kit::{Forwarder, Secret, providers};

use super::{AtKey, Invalid, secrets};

pub(super) fn forwarder(
    url: Option<&str>,
    secret_env: Option<&[String]>,
    timeout: Duration,
) -> Result<Option<Forwarder>, Invalid> {
    let signing = secret_env.map(signing_secrets).transpose()?;
    let Some(url) = url else { return Ok(None) };
    let forwarder = Forwarder::new(url).at("forward_to")?.timeout(timeout);
    match signing {
        Some(secrets) => forwarder.signed_with(secrets).map(Some).at("forward_secret_env"),
        None => Ok(Some(forwarder)),
    }
}

fn signing_secrets(names: &[String]) -> Result<Vec<Secret>, Invalid> {
    let named = secrets::at_least_one("forward_secret_env", names)?;
    secrets::checked(named, |one| providers::catalogue::standard().signer(one))
}
