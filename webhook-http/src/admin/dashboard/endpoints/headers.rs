//! Custom headers as they are typed: `Name: value`, one to a line.

use webhook_core::{ConfigError, CustomHeader};

pub(super) fn parse(typed: &str) -> Result<Vec<(&str, &str)>, ConfigError> {
    let lines = typed.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty());
    lines.map(|(line, number)| parse_line(line, number)).collect()
}

/// A line that is not understood may be a bare credential, so the error does not quote it.
fn parse_line(line: &str, number: usize) -> Result<(&str, &str), ConfigError> {
    match split(line) {
        Some((name, "")) => Err(ConfigError::new(format!("the header {name} needs a value"))),
        Some((name, value)) => CustomHeader::new(name, value).map(|_| (name, value)),
        None => Err(ConfigError::new(format!(
            "the header on line {number} is not written like “Name: value”"
        ))),
    }
}

fn split(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.split_once(':')?;
    let name = name.trim();
    http::HeaderName::try_from(name).is_ok().then(|| (name, value.trim()))
}
