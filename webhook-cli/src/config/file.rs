//! Reads text files, and TOML from them without quoting it back.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use serde::de::DeserializeOwned;
use serde_path_to_error::Segment;

use super::Invalid;

const LARGEST_FILE: u64 = 1 << 20;
const NO_SECRETS: &str =
    "secrets never stand in this file; put it in an environment variable, and name that";

/// Reads UTF-8 text. An error says what to do, and leaves it to the caller to name the file.
pub(crate) fn read_text(path: &Path) -> Result<String, String> {
    // A pipe gives its text once. A reload would find it empty, or wait for ever.
    static PIPES: Mutex<BTreeMap<PathBuf, String>> = Mutex::new(BTreeMap::new());
    if !path.metadata().is_ok_and(|file| !file.is_file()) {
        return read_now(path);
    }
    let mut pipes = PIPES.lock().unwrap_or_else(PoisonError::into_inner);
    let text = pipes.get(path).cloned().map_or_else(|| read_now(path), Ok)?;
    Ok(pipes.entry(path.to_owned()).or_insert(text).clone())
}

fn read_now(path: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes))
        .map_err(|error| unreadable(path, &error))?;
    if bytes.len() as u64 > LARGEST_FILE {
        return Err("the file is over the limit of 1 MiB".into());
    }
    // Without its byte order mark, UTF-16 is valid UTF-8 that is full of NULs.
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    let text = text.ok_or("the file is in UTF-16 or another encoding; save it as UTF-8")?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

fn unreadable(path: &Path, error: &io::Error) -> String {
    match std::env::current_dir() {
        Ok(start) if path.is_relative() => {
            format!("cannot read the file: {error}; relative paths start at {}", start.display())
        }
        _ => format!("cannot read the file: {error}"),
    }
}

pub(crate) fn parse<T: DeserializeOwned>(text: &str) -> Result<T, Invalid> {
    let document = toml::Deserializer::parse(text)
        .map_err(|error| Invalid::new(line_of(&error, text), syntax(&error, text)))?;
    serde_path_to_error::deserialize(document).map_err(|error| {
        let (path, error) = (error.path(), error.inner());
        let key = match path.iter().next_back() {
            Some(Segment::Map { key }) => key,
            _ => "",
        };
        let place = format!("{} ({})", path.to_string().escape_debug(), line_of(error, text));
        Invalid::new(place, explain(key, error.message()))
    })
}

fn before<'t>(error: &toml::de::Error, text: &'t str) -> &'t str {
    &text[..text.floor_char_boundary(error.span().map_or(0, |span| span.start))]
}

fn line_of(error: &toml::de::Error, text: &str) -> String {
    format!("line {}", before(error, text).split('\n').count())
}

/// The parser's message, with the key that the line sets and a fix for the usual slips.
fn syntax(error: &toml::de::Error, text: &str) -> String {
    let start = before(error, text).rfind('\n').map_or(0, |newline| newline + 1);
    let line = text[start..].lines().next().unwrap_or_default();
    let key = line.split_once('=').map(|(key, _)| key.trim()).filter(|key| is_like_our_keys(key));
    let key = key.map(|key| format!(" at `{key}`")).unwrap_or_default();
    let fix = if line.contains(['“', '”', '‘', '’', '\u{a0}', '\u{200b}']) {
        "; replace the line's curly quotes or unusual spaces with plain ones"
    } else if line.starts_with("```") {
        "; remove the code fence"
    } else if error.message().contains("escape") || error.message().contains("unicode") {
        "; put a path with backslashes in 'single quotes'"
    } else if error.message().contains("float") {
        "; an address goes in \"quotes\""
    } else {
        ""
    };
    format!("not valid TOML{key}: {}{fix}", error.message())
}

fn is_like_our_keys(text: &str) -> bool {
    (1..=24).contains(&text.len()) && text.bytes().all(|b| b.is_ascii_lowercase() || b == b'_')
}

/// Rewords serde's messages, which quote the value and speak of Rust's types.
fn explain(key: &str, message: &str) -> String {
    let expected = message.rsplit_once(", expected ").map_or("", |(_, expected)| expected);
    if message.starts_with("unknown field") {
        return match key.strip_suffix('s').unwrap_or(key) {
            "token" => format!("{NO_SECRETS}: token_env = \"NAME\""),
            stem @ ("secret" | "forward_secret" | "sealing_key") => {
                format!("{NO_SECRETS}: {stem}_env = [\"NAME\"]")
            }
            _ => format!("unknown key; expected {expected}"),
        };
    }
    if ["invalid type", "invalid value", "unknown variant"].iter().any(|m| message.starts_with(m)) {
        return match expected {
            "a sequence" => format!("must be a list, even of one: {key} = [\"...\"]"),
            "a string" | "path string" => "must be text in \"quotes\"".into(),
            "a boolean" => "must be true or false, without quotes".into(),
            "a map" => "must be a table".into(),
            _ => format!("must be {expected}"),
        };
    }
    message.replace("missing field", "add the missing key")
}
