//! The form's choice of event types: all, or those that are ticked and typed.

use webhook_core::{ConfigError, Pattern};
use webhook_retry::EventDefinition;

use super::super::fields::Fields;

const SCOPE: &str = "scope";
pub(super) const TICKED: &str = "type";
const TYPED: &str = "event_types";

/// The fields for what an endpoint has. Whatever has no checkbox goes in the text.
pub(super) fn fill(fields: Fields, saved: &[Pattern], catalogue: &[EventDefinition]) -> Fields {
    let has_box = |name: &&str| catalogue.iter().any(|it| it.name == *name && !it.is_archived);
    let (ticked, typed): (Vec<_>, Vec<_>) = saved.iter().map(Pattern::as_str).partition(has_box);
    let fields = fields.with(SCOPE, if saved.is_empty() { "all" } else { "some" });
    ticked.into_iter().fold(fields.with(TYPED, &typed.join("\n")), |it, name| it.and(TICKED, name))
}

pub(super) fn read<'a>(form: &'a Fields, saved: &[Pattern]) -> Result<Vec<&'a str>, ConfigError> {
    // A type that release 1 saved may hold a comma, and must not be split.
    let split = |line: &'a str| match saved.iter().any(|known| known.as_str() == line) {
        true => vec![line],
        false => words(line).collect(),
    };
    let chosen = Vec::from_iter(form.all(TICKED).chain(form.text(TYPED).lines().flat_map(split)));
    match form.text(SCOPE) {
        "all" if !saved.is_empty() => Ok(Vec::new()),
        // Whoever names types and leaves the first choice as it was means only those.
        _ if !chosen.is_empty() => Ok(chosen),
        scope if scope == "some" || !saved.is_empty() => {
            Err(ConfigError::new("choose at least one event type, or choose “All types”"))
        }
        _ => Ok(chosen),
    }
}

/// The names in a list as people type or paste one, with any separators, quotes and brackets.
pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    let is_separator = |c: char| c.is_whitespace() || ",;|[]{}()\"'`“”‘’".contains(c);
    text.split(is_separator).filter(|word| !word.is_empty())
}
