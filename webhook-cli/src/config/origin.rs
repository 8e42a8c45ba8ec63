//! Where a configuration came from, which is where its default store lies.

use std::path::{Path, PathBuf};

/// A configuration file.
#[derive(Clone)]
pub(super) struct Origin {
    /// The folder that it was named in. A link is not followed out of it, because the folder that
    /// a link leads to may be replaced at each update, as Kubernetes does.
    pub(super) folder: PathBuf,
    /// The file in that folder. A link to a neighbour stands for that neighbour.
    pub(super) path: PathBuf,
    /// The folder that holds its bytes.
    pub(super) real_folder: PathBuf,
}

impl Origin {
    /// There is none for a pipe or for standard input.
    pub(super) fn of(path: &Path) -> Option<Self> {
        let real = path.canonicalize().ok().filter(|real| real.is_file())?;
        let folder = std::path::absolute(path).ok()?.parent()?.canonicalize().ok()?;
        if folder == Path::new("/dev")
            || folder.starts_with("/dev/fd")
            || folder.starts_with("/proc")
        {
            return None;
        }
        let real_folder = real.parent()?.to_owned();
        let path = if real_folder == folder { real } else { folder.join(path.file_name()?) };
        Some(Self { folder, path, real_folder })
    }
}
