//! The `[admin]` table. Errors name the key within the table.

use serde::Deserialize;
use webhook_kit::{BearerToken, Secret};

use super::address::Address;
use super::tls::TlsConfig;
use super::{AtKey, Invalid, secrets};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table, with token_env")]
pub(super) struct AdminConfig {
    listen: Option<toml::Value>,
    tls: Option<TlsConfig>,
    token_env: Option<String>,
    token_file: Option<std::path::PathBuf>,
}

pub(crate) struct AdminSettings {
    pub(crate) address: Address,
    pub(crate) token: Secret,
}

impl AdminConfig {
    pub(super) fn settings(&self) -> Result<AdminSettings, Invalid> {
        let address = Address::new(self.listen.as_ref(), "127.0.0.1:8081", self.tls.as_ref())?;
        let (key, token) = match (&self.token_env, &self.token_file) {
            (Some(name), None) => ("token_env", secrets::from_variable("token_env", name)?),
            (None, Some(path)) => ("token_file", secrets::from_file("token_file", path)?),
            (Some(_), Some(_)) => {
                let problem = "`token_env` is set too; remove one of them";
                return Err(Invalid::new("token_file", problem));
            }
            (None, None) => {
                let problem = "no token is named; make one with `openssl rand -hex 32`, put it in \
                               a variable, and add token_env = \"NAME\"";
                return Err(Invalid::new("token_env", problem));
            }
        };
        BearerToken::new(&token).at(key)?;
        Ok(AdminSettings { address, token })
    }
}
