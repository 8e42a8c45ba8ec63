//! Secrets, which the file names but never holds.

use std::path::{Path, PathBuf};

use webhook_kit::Secret;

use super::file::read_text;
use super::{AtKey, Invalid};

/// Reads the variable that `key` names.
///
/// A secret that is pasted here can look like any name, so an error repeats the name only if
/// such a variable exists.
pub(crate) fn from_variable(key: &str, name: &str) -> Result<Secret, Invalid> {
    let name = name.trim();
    if std::env::var_os(name).is_none() {
        let problem = "that environment variable is not set; export it before `webhook` starts. \
                       Write the variable's name here, without `$`, and never its value";
        return Err(Invalid::new(key, problem));
    }
    Secret::from_env(name).map_err(|error| format!("{error}; give it the secret alone")).at(key)
}

/// Reads the file that `key` names, which holds one secret.
pub(crate) fn from_file(key: &str, path: &Path) -> Result<Secret, Invalid> {
    match Secret::new(read_text(path).at(key)?) {
        secret if secret.expose().is_empty() => Err(Invalid::new(key, "the file is blank")),
        secret if secret.is_quoted() => {
            tracing::warn!("{key}: the file has quotes around its text, which count as part of it");
            Ok(secret)
        }
        secret => Ok(secret),
    }
}

/// The URL that a table's `proxy` or `proxy_env` gives, with the place of that key.
pub(super) fn proxy(
    url: &Option<String>,
    variable: &Option<String>,
    place: impl Fn(&'static str) -> String,
) -> Result<Option<(String, Secret)>, Invalid> {
    let (direct, named) = (place("proxy"), place("proxy_env"));
    match (url, variable) {
        (Some(_), Some(_)) => Err(Invalid::new(direct, "give it or proxy_env")),
        (Some(url), None) => Ok(Some((direct, Secret::new(url)))),
        (None, Some(name)) => from_variable(&named, name).map(|url| Some((named, url))),
        (None, None) => Ok(None),
    }
}

/// Reads the variables that `key` lists, each with the place to blame if it is of no use.
pub(crate) fn from_variables(key: &str, names: &[String]) -> Result<Vec<Named>, Invalid> {
    read_each(key, names, |place, name| from_variable(place, name))
}

/// [`from_variables`] for an optional list, where an empty one is surely a slip.
pub(crate) fn at_least_one(key: &str, names: &[String]) -> Result<Vec<Named>, Invalid> {
    if names.is_empty() {
        return Err(Invalid::new(key, "name at least one variable, or remove it"));
    }
    from_variables(key, names)
}

/// Reads the files that `key` lists.
pub(crate) fn from_files(key: &str, paths: &[PathBuf]) -> Result<Vec<Named>, Invalid> {
    read_each(key, paths, |place, path| from_file(place, path))
}

/// A secret, and the key that named it.
pub(crate) struct Named {
    key: String,
    secret: Secret,
}

fn read_each<T>(
    key: &str,
    entries: &[T],
    read: impl Fn(&str, &T) -> Result<Secret, Invalid>,
) -> Result<Vec<Named>, Invalid> {
    let read_one = |(index, entry)| {
        let key = format!("{key}[{index}]");
        Ok(Named { secret: read(&key, entry)?, key })
    };
    entries.iter().enumerate().map(read_one).collect()
}

/// Checks the secrets one at a time, so that an error names the one at fault.
pub(crate) fn checked<T, E: std::fmt::Display>(
    secrets: Vec<Named>,
    check: impl Fn([Secret; 1]) -> Result<T, E>,
) -> Result<Vec<Secret>, Invalid> {
    let check_one = |Named { key, secret }| check([secret.clone()]).at(key).map(|_| secret);
    secrets.into_iter().map(check_one).collect()
}
