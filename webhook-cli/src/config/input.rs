//! Where a configuration's text comes from, and the addresses that override it.

use std::env;
use std::path::PathBuf;

use toml::{Table, Value};

use super::origin::Origin;
use super::{AtKey, Config, Invalid, address, file};

const TEXT_VARIABLE: &str = "WEBHOOK_CONFIG_TOML";

#[derive(Debug, Clone, clap::Args)]
pub(crate) struct Input {
    /// The configuration file. Without it, the text is read from WEBHOOK_CONFIG_TOML
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

#[derive(Debug, Clone, clap::Args)]
pub(crate) struct Addresses {
    /// Overrides `listen`, as WEBHOOK_LISTEN does
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<String>,
    /// Overrides `admin.listen`, as WEBHOOK_ADMIN_LISTEN does
    #[arg(long, value_name = "ADDRESS")]
    admin_listen: Option<String>,
}

impl Input {
    /// What messages call the configuration.
    pub(crate) fn name(&self) -> String {
        self.config.as_ref().map_or(TEXT_VARIABLE.into(), |path| path.display().to_string())
    }

    pub(crate) fn load(&self) -> Result<Config, Invalid> {
        let Some(path) = &self.config else {
            let problem = format!(
                "name a file, or put its text in {TEXT_VARIABLE}. `webhook help serve` shows a \
                 first one"
            );
            return Config::parse(&variable(TEXT_VARIABLE)?.ok_or(problem).at("--config")?);
        };
        let hint = if path.exists() { "" } else { ". `webhook help serve` shows a first one" };
        let text = file::read_text(path).map_err(|cause| cause + hint).at(path.display())?;
        Ok(Config { origin: Origin::of(path), ..Config::parse(&text)? })
    }
}

impl Addresses {
    pub(crate) fn apply_to(&self, config: Config) -> Result<Config, Invalid> {
        let mut table = config.table.clone();
        override_listen(&mut table, ("--listen", &self.listen), "WEBHOOK_LISTEN")?;
        match table.get_mut("admin").and_then(Value::as_table_mut) {
            Some(admin) => {
                let flag = ("--admin-listen", &self.admin_listen);
                override_listen(admin, flag, "WEBHOOK_ADMIN_LISTEN")?;
            }
            None if self.admin_listen.is_some() => {
                return Err(Invalid::new("--admin-listen", "there is no [admin] table to serve"));
            }
            // An image sets the variable for every configuration that it may be given.
            None => {}
        }
        config.rewritten(table)
    }
}

fn override_listen(
    table: &mut Table,
    (flag, value): (&str, &Option<String>),
    name: &str,
) -> Result<(), Invalid> {
    let (origin, value) =
        if value.is_some() { (flag, value.clone()) } else { (name, variable(name)?) };
    if let Some(text) = value {
        address::socket(Some(&text), "0.0.0.0:8080").at(origin)?;
        table.insert("listen".into(), text.into());
    }
    Ok(())
}

/// A blank variable counts as unset, since that is how deployment tools pass on a missing one.
fn variable(name: &str) -> Result<Option<String>, Invalid> {
    let value = env::var_os(name).map(|value| value.into_string()).transpose();
    let value = value.map_err(|_| "the variable is not UTF-8").at(name)?;
    Ok(value.filter(|text| !text.trim().is_empty()))
}
