//! Secrets, which the file names but never holds.

use std::path::PathBuf;

use webhook_kit::Secret;

use super::file::read_text;
use super::{AtKey, Invalid};

/// Reads the variable that `key` names.
pub(crate) fn from_variable(key: &str, name: &str) -> Result<Secret, Invalid> {
    let name = name.trim();
    Secret::from_env(name).map_err(|error| {
        if name.bytes().all(|b| b.is_ascii_uppercase() || b.is_ascii_digit() || b == b'_') {
            return Invalid::new(key, format!("{error}; set it where `webhook` runs"));
        }
        let problem = "no environment variable of that name has a value. The value itself never \
                       stands in this file: put it in a variable, and write the variable's name \
                       here, without `$`";
        Invalid::new(key, problem)
    })
}

/// Reads the variables that `key` lists, each with the place to blame if it is of no use.
pub(crate) fn from_variables(key: &str, names: &[String]) -> Result<Vec<Named>, Invalid> {
    read_each(key, names, |place, name| from_variable(place, name))
}

/// Reads the files that `key` lists, of one secret each.
pub(crate) fn from_files(key: &str, paths: &[PathBuf]) -> Result<Vec<Named>, Invalid> {
    read_each(key, paths, |place, path| match Secret::new(read_text(path).at(place)?) {
        secret if secret.expose().is_empty() => Err(Invalid::new(place, "the file is blank")),
        secret => Ok(secret),
    })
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
