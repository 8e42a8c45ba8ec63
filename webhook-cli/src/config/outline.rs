//! What can be told from a configuration's keys, whichever table they stand in.

use std::path::PathBuf;

use toml::{Table, Value};

use super::{Config, Invalid};

/// A running server keeps its store, its ports and its budgets.
const FIXED: [&str; 6] = ["store", "store_env", "postgres", "redis", "listen", "limits"];

impl Config {
    /// The files that hold its secrets and certificates.
    pub(crate) fn files(&self) -> Vec<PathBuf> {
        let mut files = Vec::new();
        visit(&self.table, "", &mut |place, key, value, _| {
            if key.ends_with("file") || place.ends_with("tls.") {
                let paths = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
                files.extend(paths.iter().filter_map(Value::as_str).map(PathBuf::from));
            }
        });
        files
    }

    /// Warns of what is valid, and yet hardly what was meant.
    pub(super) fn warn_of_slips(&self) {
        visit(&self.table, "", &mut |place, key, value, table| match key {
            "forward_to" | "public_url" | "store" | "tenant" | "proxy"
                if value.as_str().is_some_and(has_variable) =>
            {
                tracing::warn!(
                    "{place}{key} seems to name a variable, and none is expanded here; it is used \
                     as it stands"
                );
            }
            "forward_secret_env" if !table.contains_key("forward_to") => {
                tracing::warn!("{place}{key} signs nothing, since its table has no forward_to");
            }
            _ => {}
        });
    }

    /// This configuration with the running one's values for what only a restart can change, and
    /// the keys for which that made a difference.
    pub(crate) fn fitted_to(self, running: &Self) -> Result<(Self, Vec<String>), Invalid> {
        let (mut table, mut kept) = (self.table.clone(), Vec::new());
        for key in FIXED {
            keep(key, &running.table, &mut table, "", &mut kept);
        }
        match (running.table.get("admin"), table.get_mut("admin")) {
            (Some(Value::Table(old)), Some(Value::Table(new))) => {
                keep("listen", old, new, "admin.", &mut kept);
            }
            _ => keep("admin", &running.table, &mut table, "", &mut kept),
        }
        Ok((Self { origin: running.origin.clone(), ..self.rewritten(table)? }, kept))
    }

    /// The same configuration, read from this table instead.
    pub(super) fn rewritten(self, table: Table) -> Result<Self, Invalid> {
        if table == self.table {
            return Ok(self);
        }
        let Self { origin, sealing_key, .. } = self;
        Ok(Self { origin, sealing_key, ..Self::parse(&table.to_string())? })
    }
}

fn keep(key: &str, old: &Table, new: &mut Table, place: &str, kept: &mut Vec<String>) {
    let wanted = match old.get(key) {
        Some(value) => new.insert(key.into(), value.clone()),
        None => new.remove(key),
    };
    if wanted.as_ref() != old.get(key) {
        kept.push(format!("{place}{key}"));
    }
}

/// Shows every key to `look`: the path of its table with a last dot, itself, its value and its table.
fn visit(table: &Table, place: &str, look: &mut impl FnMut(&str, &str, &Value, &Table)) {
    for (key, value) in table {
        match value {
            Value::Table(inner) => visit(inner, &format!("{place}{}.", key.escape_debug()), look),
            _ => look(place, key, value, table),
        }
    }
}

/// Whether the text has `${NAME}`, `$(NAME)`, `$NAME` or `{{ name }}`.
fn has_variable(text: &str) -> bool {
    let opens = |c: char| c.is_ascii_uppercase() || "{(".contains(c);
    text.contains("{{") || text.split('$').skip(1).any(|rest| rest.starts_with(opens))
}
