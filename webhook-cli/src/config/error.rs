//! What is wrong with a configuration. A message names the key and never quotes its value,
//! because a secret can be pasted anywhere.

use std::fmt::Display;

/// A configuration that cannot be used. The process ends with status 2.
#[derive(Debug, thiserror::Error)]
#[error("{place}: {problem}")]
pub(crate) struct Invalid {
    place: String,
    problem: String,
}

impl Invalid {
    pub(crate) fn new(key: impl Display, problem: impl Display) -> Self {
        Self { place: key.to_string(), problem: problem.to_string() }
    }

    /// Puts the name of the enclosing table before the key.
    pub(crate) fn within(self, table: impl Display) -> Self {
        Self { place: format!("{table}.{}", self.place), ..self }
    }
}

/// Blames an error on a key.
pub(crate) trait AtKey<T> {
    fn at(self, key: impl Display) -> Result<T, Invalid>;
}

impl<T, E: Display> AtKey<T> for Result<T, E> {
    fn at(self, key: impl Display) -> Result<T, Invalid> {
        self.map_err(|problem| Invalid::new(key, problem))
    }
}
