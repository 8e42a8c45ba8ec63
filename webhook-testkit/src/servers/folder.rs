//! A server's temporary folder, and the user who owns it.

use std::fs;
use std::io::{self, PipeWriter};
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use super::process::Watchdog;
use super::program::output;

/// The user and group that servers run as under root, which Postgres and PgBouncer refuse.
static STAND_IN: LazyLock<Option<(u32, u32)>> = LazyLock::new(|| {
    let id = |arguments: &[&str]| -> u32 {
        let printed = output(Command::new("id").args(arguments)).expect("look up a user");
        printed.parse().expect("a numeric id")
    };
    (id(&["-u"]) == 0).then(|| (id(&["-u", "nobody"]), id(&["-g", "nobody"])))
});

/// Removed once it is dropped and every process that was started in it has ended.
#[derive(Debug)]
pub(super) struct Folder {
    path: PathBuf,
    remover: Watchdog,
}

impl Folder {
    pub(super) fn create(server: &str) -> Self {
        let path = parent().join(format!("webhook-{server}-{}", super::unique_word()));
        let remover = Watchdog::start(r#"rm -rf -- "$1""#, &path);
        let create = || -> io::Result<()> {
            fs::create_dir(&path)?;
            fs::set_permissions(&path, fs::Permissions::from_mode(0o700))?;
            hand_over(&path)
        };
        create().unwrap_or_else(|error| panic!("cannot create {}: {error}", path.display()));
        Self { path, remover }
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn write(&self, name: &str, text: &str) {
        let path = self.path.join(name);
        let write = || -> io::Result<()> {
            fs::write(&path, text)?;
            // Postgres refuses a key that others could read.
            fs::set_permissions(&path, fs::Permissions::from_mode(0o600))?;
            hand_over(&path)
        };
        write().expect("write a server's file");
    }

    /// Makes the command run here, as the owner. The folder lasts as long as the command does.
    pub(super) fn adopt(&self, command: &mut Command) {
        // No server reads its input, and its children inherit it.
        let keeps_folder: PipeWriter = self.remover.hold();
        command.current_dir(&self.path).stdin(keeps_folder);
        if let Some((user, group)) = *STAND_IN {
            command.uid(user).gid(group);
        }
    }
}

/// Root's own temporary folder may be closed to the stand-in user.
fn parent() -> PathBuf {
    let preferred = fs::canonicalize(std::env::temp_dir()).expect("find the temporary folder");
    let open = |path: &Path| path.metadata().is_ok_and(|m| m.permissions().mode() & 0o001 != 0);
    if STAND_IN.is_none() || preferred.ancestors().all(open) { preferred } else { "/tmp".into() }
}

fn hand_over(path: &Path) -> io::Result<()> {
    STAND_IN.map_or(Ok(()), |(user, group)| chown(path, Some(user), Some(group)))
}
