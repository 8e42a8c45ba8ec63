//! The `[admin]` table. Errors name the key within the table.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use webhook_kit::{Access, BearerToken, Secret};

use super::address::Address;
use super::tls::TlsConfig;
use super::{AtKey, Invalid, secrets};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table, with token_env")]
pub(super) struct AdminConfig {
    listen: Option<toml::Value>,
    tls: Option<TlsConfig>,
    token_env: Option<String>,
    token_file: Option<PathBuf>,
    #[serde(default)]
    keys: BTreeMap<String, KeyConfig>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table, with token_env and scope")]
struct KeyConfig {
    token_env: Option<String>,
    token_file: Option<PathBuf>,
    scope: Scope,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case", variant_identifier)]
#[serde(expecting = "\"publish\", \"read\" or \"operator\"")]
enum Scope {
    Publish,
    Read,
    Operator,
}

pub(crate) struct AdminSettings {
    pub(crate) address: Address,
    pub(crate) keys: BearerToken,
    /// The tokens that sign in to the dashboard.
    pub(crate) operators: Vec<Secret>,
}

impl AdminConfig {
    pub(super) fn settings(&self) -> Result<AdminSettings, Invalid> {
        let address = Address::new(self.listen.as_ref(), "127.0.0.1:8081", self.tls.as_ref())?;
        let mut settings =
            AdminSettings { address, keys: BearerToken::default(), operators: Vec::new() };
        if self.keys.is_empty() || self.token_env.is_some() || self.token_file.is_some() {
            settings.add(self.token_env.as_deref(), self.token_file.as_deref(), Scope::Operator)?;
        }
        for (name, key) in &self.keys {
            let added =
                settings.add(key.token_env.as_deref(), key.token_file.as_deref(), key.scope);
            added.map_err(|invalid| invalid.within(format!("keys.{}", name.escape_debug())))?;
        }
        Ok(settings)
    }
}

impl AdminSettings {
    fn add(
        &mut self,
        variable: Option<&str>,
        file: Option<&Path>,
        scope: Scope,
    ) -> Result<(), Invalid> {
        let (key, token) = match (variable, file) {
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
        let access = match scope {
            Scope::Publish => Access::Publisher,
            Scope::Read => Access::Reader,
            Scope::Operator => Access::Operator,
        };
        self.operators.extend(access.is_operator().then(|| token.clone()));
        self.keys = std::mem::take(&mut self.keys).with_key(&token, access).at(key)?;
        Ok(())
    }
}
