//! Who may read the store's files.
//!
//! SQLite gives `-wal` and `-shm` the mode of the database, so only that, `-turn` and `-reserve` are
//! made here.

use std::fs::{File, OpenOptions};
use std::io;
#[cfg(unix)]
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

/// Creates a missing database for its owner alone. One that exists keeps its mode, because the
/// application's other users may depend on it.
pub(crate) fn create_database(path: &Path) -> io::Result<()> {
    // Closing any handle of the database drops all of this process's locks on it. So one that
    // exists is not opened, and no other store gets to a new one until its handle is closed.
    static CREATING: Mutex<()> = Mutex::new(());
    let _alone = CREATING.lock().unwrap_or_else(PoisonError::into_inner);
    if path.try_exists()? {
        Ok(())
    } else {
        private().create(true).truncate(false).open(path).map(drop)
    }
}

/// Opens a file that all users of the database need. A new one gets the database's mode and owner.
pub(crate) fn open_companion(path: &Path, database: &Path) -> io::Result<File> {
    match private().create_new(true).open(path) {
        Ok(file) => {
            let model = database.metadata()?;
            // Only root can give a file away, and some file systems have no modes. The file then
            // stays private.
            #[cfg(unix)]
            fchown(&file, Some(model.uid()), Some(model.gid()))
                .or_else(|_| fchown(&file, None, Some(model.gid())))
                .ok();
            file.set_permissions(model.permissions()).ok();
            Ok(file)
        }
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => private().open(path),
        Err(error) => Err(error),
    }
}

pub(crate) fn warn_if_public(database: &Path) {
    #[cfg(unix)]
    if database.metadata().is_ok_and(|file| file.mode() & 0o006 != 0) {
        tracing::warn!(
            "the mode of {database:?} opens its payloads to every user of this host. Unless they \
             need it, run `chmod o-rw` on it and on its -wal, -shm and -turn files"
        );
    }
}

fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).write(true);
    #[cfg(unix)]
    options.mode(0o600);
    options
}
