//! Where certificates, keys and revocation lists come from.

use std::path::PathBuf;
use std::{env, fs};

use rustls::pki_types::pem::PemObject;

use crate::parameters::Parameters;

/// A file is read for each connection, as libpq does, so a renewed one needs no restart.
pub(super) struct Pem {
    /// What messages call it. They do not quote a path from the URL.
    name: String,
    source: Source,
}

enum Source {
    File(PathBuf),
    /// sqlx lets a variable hold the text in place of a path.
    Text(String),
}

impl Pem {
    /// What the parameter gives, or else libpq's default file if that exists.
    pub(super) fn find(parameters: &Parameters, name: &'static str, default: &str) -> Option<Self> {
        if let Some(given) = parameters.get(name) {
            let source = match given.value.trim_start() {
                text if text.starts_with("-----BEGIN") => Source::Text(text.into()),
                _ => Source::File(given.value.into()),
            };
            return Some(Self { name: format!("`{}`", given.origin), source });
        }
        let path = default_folder()?.join(default);
        let name = format!("{} (the default `{name}`)", path.display());
        path.exists().then_some(Self { name, source: Source::File(path) })
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }

    /// Its items of one kind, of which there is at least one.
    pub(super) fn read<T: PemObject>(&self, kind: &str) -> Result<Vec<T>, String> {
        let name = &self.name;
        let text = match &self.source {
            Source::Text(text) => text.clone().into_bytes(),
            Source::File(path) => fs::read(path).map_err(|error| {
                format!("cannot read {name}: {error}; check the file's path and permissions")
            })?,
        };
        // The parser's errors can quote a line of a key.
        let items = T::pem_slice_iter(&text).collect::<Result<Vec<_>, _>>().unwrap_or_default();
        if items.is_empty() {
            return Err(format!("{name} is not valid: it must hold {kind} in PEM"));
        }
        Ok(items)
    }
}

fn default_folder() -> Option<PathBuf> {
    match cfg!(windows) {
        true => Some(PathBuf::from(env::var_os("APPDATA")?).join("postgresql")),
        false => Some(env::home_dir()?.join(".postgresql")),
    }
}
