use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use crate::ConfigError;

/// Selects event types: one exact type, `*` for all, or a prefix and `.*`.
///
/// ```
/// let orders = webhook_core::Pattern::new("order.*")?;
/// assert!(orders.matches("order.paid") && orders.matches("order.item.added"));
/// assert!(!orders.matches("order") && !orders.matches("orders.paid"));
/// # Ok::<(), webhook_core::ConfigError>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Pattern(Arc<str>);

impl Pattern {
    /// A pattern of 1 to 255 bytes. It may have spaces inside, as GitLab's `Push Hook` does.
    pub fn new(text: &str) -> Result<Self, ConfigError> {
        if text.contains([',', ';', '|']) {
            return Err(ConfigError::new(
                "a pattern is no list: give each by itself, as in [\"order.*\", \"cart.saved\"]",
            ));
        }
        let name = text.strip_suffix(".*").unwrap_or(text);
        let is_name = !name.is_empty()
            && name == name.trim()
            && !name.contains(|c: char| c == '*' || c.is_control());
        if text == "*" || (is_name && text.len() <= 255) {
            return Ok(Self(text.into()));
        }
        Err(ConfigError::new(
            "a pattern is an exact type, \"*\" for all, or a prefix and \".*\" as in \"order.*\", \
             in 1 to 255 bytes with no control characters and no space at either end",
        ))
    }

    /// Restores what a store saved from [`Self::as_str`], without checking it again.
    pub fn from_stored(text: &str) -> Self {
        Self(text.into())
    }

    /// Whether it selects every type that the other does.
    pub fn covers(&self, other: &Self) -> bool {
        self.matches(other.as_str())
    }

    /// Whether it selects this type. Letter case counts.
    pub fn matches(&self, event_type: &str) -> bool {
        match self.0.strip_suffix('*') {
            Some("") => true,
            Some(prefix) if prefix.ends_with('.') => {
                event_type.strip_prefix(prefix).is_some_and(|rest| !rest.is_empty())
            }
            _ => event_type == &*self.0,
        }
    }

    /// [`Pattern::matches`] for an event that may have no type.
    pub fn selects(&self, event_type: Option<&str>) -> bool {
        event_type.map_or(self.is_all(), |name| self.matches(name))
    }

    /// Whether it is `*`, which also selects an event that has no type.
    pub fn is_all(&self) -> bool {
        &*self.0 == "*"
    }

    /// The pattern as it was written.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Pattern {
    type Err = ConfigError;

    fn from_str(text: &str) -> Result<Self, ConfigError> {
        Self::new(text)
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
