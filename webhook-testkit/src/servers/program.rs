//! Finds installed programs, and runs the short-lived ones.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

#[derive(Debug, Clone, Copy)]
pub(super) struct Program {
    name: &'static str,
    debian_package: &'static str,
    homebrew_formula: &'static str,
}

pub(super) const INITDB: Program = Program::new("initdb", "postgresql", "postgresql@17");
pub(super) const PGBOUNCER: Program = Program::new("pgbouncer", "pgbouncer", "pgbouncer");
pub(super) const REDIS_SERVER: Program = Program::new("redis-server", "redis-server", "redis");
pub(super) const REDIS_CLI: Program = Program::new("redis-cli", "redis-tools", "redis");

const USUAL_FOLDERS: [&str; 4] = ["/usr/bin", "/usr/sbin", "/usr/local/bin", "/opt/homebrew/bin"];

/// Folders that hold one folder per Postgres version, and how those are named.
const VERSIONED_FOLDERS: [(&str, &str); 4] = [
    ("/usr/lib/postgresql", ""),
    ("/usr", "pgsql-"),
    ("/opt/homebrew/opt", "postgresql"),
    ("/usr/local/opt", "postgresql"),
];

impl Program {
    const fn new(name: &'static str, debian: &'static str, homebrew: &'static str) -> Self {
        Self { name, debian_package: debian, homebrew_formula: homebrew }
    }

    /// Valkey's programs stand in for Redis's, in any folder that lacks those.
    pub(super) fn path(self) -> PathBuf {
        let Self { name, debian_package, homebrew_formula } = self;
        env::split_paths(&env::var_os("PATH").unwrap_or_default())
            .chain(USUAL_FOLDERS.map(PathBuf::from))
            .chain(VERSIONED_FOLDERS.into_iter().flat_map(newest_first))
            .flat_map(|folder| [folder.join(name), folder.join(name.replace("redis", "valkey"))])
            .find(|path| path.is_file())
            .unwrap_or_else(|| {
                panic!(
                    "this test needs `{name}`. Install it with `apt-get install {debian_package}` \
                     or `brew install {homebrew_formula}`, or add its folder to PATH."
                )
            })
    }

    pub(super) fn command(self) -> Command {
        Command::new(self.path())
    }
}

fn newest_first((parent, prefix): (&str, &str)) -> Vec<PathBuf> {
    let entries = Path::new(parent).read_dir().into_iter().flatten().flatten();
    let mut folders: Vec<_> = entries
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix))
        .map(|entry| entry.path().join("bin"))
        .collect();
    folders.sort_by(|a, b| b.cmp(a));
    folders
}

/// What the command prints, or why it failed. Arguments may hold a password and are not quoted.
pub(super) fn output(command: &mut Command) -> Result<String, String> {
    let name = command.get_program().display().to_string();
    let output = command.stdin(Stdio::null()).output().map_err(|e| format!("{name}: {e}"))?;
    let printed = String::from_utf8_lossy(&output.stdout).trim().to_owned();
    if output.status.success() {
        return Ok(printed);
    }
    Err(format!("{name} failed: {printed}{}", String::from_utf8_lossy(&output.stderr)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[should_panic(expected = "`apt-get install its-package` or `brew install its-formula`")]
    fn a_missing_program_says_what_to_install() {
        Program::new("webhook-no-such-program", "its-package", "its-formula").path();
    }
}
