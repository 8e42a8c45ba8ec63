//! Which file a SQLite store is. It never depends on the working folder, since a restart from
//! another one would open an empty store and abandon the pending events.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};
use webhook_kit::Secret;

use super::origin::Origin;
use super::{Invalid, StoreSettings, file};

pub(super) const DEFAULT_URL: &str = "sqlite://webhooks.db";
const DEFAULT_NAME: &str = "webhooks.db";
/// These would end the path in a URL, or the URL in a TOML string.
const UNSAFE_IN_URL: &AsciiSet = &CONTROLS.add(b'%').add(b'?').add(b'#').add(b'"').add(b'\\');
/// How many files of a folder are looked at for other configurations.
const MOST_NEIGHBOURS: usize = 1_000;

/// A SQLite store, and the configuration file that leads to it.
pub(crate) struct StoreFile {
    pub(crate) path: PathBuf,
    pub(crate) config: PathBuf,
    /// Whether the configuration names it, as opposed to getting it by default.
    pub(crate) is_named: bool,
}

/// Makes the settings' SQLite URL absolute, or refuses it if another file may be meant.
pub(super) fn locate(
    settings: StoreSettings,
    origin: Option<&Origin>,
    is_named: bool,
) -> Result<StoreSettings, Invalid> {
    // The store itself refuses a URL that names no plain file.
    let Some((given, query)) = split(settings.url.expose()) else { return Ok(settings) };
    let (path, url) = match given.is_relative() {
        true => {
            let path = beside(origin, &given, settings.key)?;
            let url = Secret::new(url_of(&path) + query);
            (path, url)
        }
        false => (given, settings.url.clone()),
    };
    let file = origin.map(|origin| StoreFile { path, config: origin.path.clone(), is_named });
    Ok(StoreSettings { url, file, ..settings })
}

fn beside(origin: Option<&Origin>, relative: &Path, key: &str) -> Result<PathBuf, Invalid> {
    let refuse = |problem: String| Err(Invalid::new(key, problem));
    let elsewhere = choose(key, Path::new("/var/lib/webhook/webhooks.db"));
    let Some(origin) = origin else {
        return refuse(format!(
            "the configuration is in no file that the store could lie beside; name a lasting \
             place, such as with {elsewhere}"
        ));
    };
    let path = origin.folder.join(relative);
    let others = [
        (std::env::current_dir().ok(), "in the working folder"),
        (Some(origin.real_folder.clone()), "beside the file that the configuration links to"),
    ];
    for (folder, place) in others {
        let Some(other) = folder.map(|folder| folder.join(relative)) else { continue };
        if other.exists() && !is_same_file(&other, &path) {
            return refuse(format!(
                "either of two stores may be meant: {path:?}, beside the configuration, or \
                 {other:?}, which exists {place}. To go on with that one and its events, use {}. \
                 For the first, use {}",
                choose(key, &other),
                choose(key, &path),
            ));
        }
    }
    if !path.parent().is_some_and(is_writable) {
        return refuse(format!(
            "the store would be {path:?}, beside the configuration, but that folder is read-only \
             or missing; name a writable and lasting place, such as with {elsewhere}"
        ));
    }
    Ok(path)
}

impl StoreFile {
    /// Whether a configuration could get it by default.
    pub(crate) fn has_default_name(&self) -> bool {
        self.path.ends_with(DEFAULT_NAME)
    }

    /// Another configuration in the same folder that leads to this store too.
    pub(crate) fn rival(&self) -> Option<PathBuf> {
        let folder = self.config.parent()?;
        let neighbours = folder.read_dir().ok()?.take(MOST_NEIGHBOURS).flatten();
        neighbours
            .map(|entry| entry.path())
            .filter(|path| path.extension() == Some(OsStr::new("toml")) && path.is_file())
            .filter(|path| !is_same_file(path, &self.config))
            .filter(|path| {
                store_in(path).is_some_and(|s| is_same_file(&folder.join(s), &self.path))
            })
            .min()
    }

    /// The refusal of a default store that is another file's. `whose` says how sure that is.
    pub(crate) fn refusal(&self, whose: &str, other: &Path) -> Invalid {
        let Self { path, config, .. } = self;
        let stem = config.file_stem().unwrap_or_default().to_string_lossy();
        let own = path.with_file_name(format!("webhooks-{stem}.db"));
        let problem = format!(
            "the default store, {path:?}, {whose} {other:?}. To give {config:?} a store of its \
             own, use {}. If this store is the one that it should have, as after renaming the \
             file, use {}",
            choose("store", &own),
            choose("store", path),
        );
        Invalid::new("store", problem)
    }
}

/// The SQLite file of a neighbour, if that is a configuration of ours. It is read loosely, since
/// one that was written for an earlier release may not load.
fn store_in(neighbour: &Path) -> Option<PathBuf> {
    let table: toml::Table = file::read_text(neighbour).ok()?.parse().ok()?;
    let sources = table.get("sources").and_then(toml::Value::as_table);
    let is_ours = sources.is_some_and(|all| all.values().any(|one| one.get("provider").is_some()))
        || table.contains_key("delivery");
    if !is_ours || table.contains_key("store_env") {
        return None;
    }
    let url = table.get("store").map_or(Some(DEFAULT_URL), toml::Value::as_str)?;
    split(url.trim()).map(|(path, _)| path)
}

/// A SQLite URL's file, read as sqlx reads it, and its query with the `?`.
fn split(url: &str) -> Option<(PathBuf, &str)> {
    let rest = url.strip_prefix("sqlite://").or_else(|| url.strip_prefix("sqlite:"))?;
    let (path, query) = rest.split_at(rest.find('?').unwrap_or(rest.len()));
    let path = percent_decode_str(path).decode_utf8().ok()?;
    let is_plain = !(path.is_empty() || path.starts_with("file:") || path.ends_with(":memory:"));
    is_plain.then(|| (PathBuf::from(&*path), query))
}

fn url_of(path: &Path) -> String {
    format!("sqlite://{}", percent_encode(path.as_os_str().as_encoded_bytes(), UNSAFE_IN_URL))
}

/// How to make `key` lead to this file.
fn choose(key: &str, path: &Path) -> String {
    match key {
        "store" => format!("`store = \"{}\"` at the top of the file", url_of(path)),
        _ => format!("`{}` as the variable's value", url_of(path)),
    }
}

/// Permissions do not tell of a read-only mount, so this tries to write as well.
fn is_writable(folder: &Path) -> bool {
    folder.metadata().is_ok_and(|folder| !folder.permissions().readonly())
        && tempfile::tempfile_in(folder).is_ok()
}

fn is_same_file(one: &Path, other: &Path) -> bool {
    matches!((one.canonicalize(), other.canonicalize()), (Ok(one), Ok(other)) if one == other)
}
