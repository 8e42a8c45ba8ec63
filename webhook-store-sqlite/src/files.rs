//! Notices when the files that SQLite has open are no longer the ones that a restart would find.
//!
//! SQLite goes on writing to a deleted file, and reports each commit as a success.

use std::fs::{File, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use webhook_core::store::StoreError;

use crate::error::unavailable;

/// The database, its write-ahead log and the log's index, as they were when the store opened.
#[derive(Debug)]
pub(crate) struct Files {
    database: Watched,
    log: Watched,
    index: Watched,
    /// SQLite takes no lock on the log, so a handle of our own does no harm.
    log_handle: Option<File>,
    /// Why every call fails from now on.
    refusal: OnceLock<String>,
    is_overwritten: AtomicBool,
}

impl Files {
    /// A connection must stay open from before this call, or SQLite would delete the log itself.
    pub(crate) fn watch(database: &Path) -> io::Result<Self> {
        let log = beside(database, "-wal")?;
        Ok(Self {
            database: Watched::new(database.to_owned()),
            log_handle: File::open(&log).ok(),
            log: Watched::new(log),
            index: Watched::new(beside(database, "-shm")?),
            refusal: OnceLock::new(),
            is_overwritten: AtomicBool::new(false),
        })
    }

    /// Fails unless each file is still in its place, and answers with the database's length.
    pub(crate) fn check(&self) -> Result<u64, StoreError> {
        if let Some(cause) = self.refusal.get() {
            return Err(unavailable(cause));
        }
        let length = self.require(&self.database)?;
        self.require(&self.log)?;
        self.require(&self.index)?;
        if self.is_log_blank() {
            return Err(self.lose(&self.log, "emptied"));
        }
        Ok(length)
    }

    pub(crate) fn report_overwritten(&self) -> StoreError {
        self.is_overwritten.store(true, Ordering::SeqCst);
        self.lose(&self.database, "overwritten")
    }

    /// Makes every later call fail.
    pub(crate) fn report_closed(&self) {
        self.refusal.get_or_init(|| "the store has been closed: open it again".into());
    }

    pub(crate) fn is_refusing(&self) -> bool {
        self.refusal.get().is_some()
    }

    /// Whether our log can be copied into our database without harm, wherever the two are now. It
    /// cannot if either has lost pages, or if someone else has carried on from what was left.
    pub(crate) fn may_checkpoint(&self, least_length: u64) -> bool {
        let is_cut = self.is_overwritten.load(Ordering::SeqCst)
            || matches!(self.database.find(), Ok(Found::Same(length)) if length < least_length);
        let is_ours_alone = match self.log.find() {
            Ok(Found::Same(_)) => matches!(self.index.find(), Ok(Found::Same(_) | Found::Nothing)),
            Ok(Found::Nothing | Found::Another(0)) => true,
            Ok(Found::Another(_)) | Err(_) => false,
        };
        is_ours_alone && !is_cut && !self.is_log_blank()
    }

    fn require(&self, file: &Watched) -> Result<u64, StoreError> {
        match file.find() {
            Ok(Found::Same(length)) => Ok(length),
            Ok(Found::Another(_)) => Err(self.lose(file, "replaced")),
            Ok(Found::Nothing) => Err(self.lose(file, "deleted or moved")),
            Err(error) => Err(unavailable(format!("cannot look at {:?}: {error}", file.path))),
        }
    }

    fn lose(&self, file: &Watched, fate: &str) -> StoreError {
        unavailable(self.refusal.get_or_init(|| {
            let cause = format!(
                "{:?} was {fate} while the store had it open, so new writes would be lost: stop \
                 every process that uses the database, restore it if need be, and start them again",
                file.path
            );
            tracing::error!("{cause}");
            cause
        }))
    }

    /// If the log is cut short from outside, SQLite writes on where it was, which leaves zeros in
    /// place of the header. A restart would ignore such a log.
    fn is_log_blank(&self) -> bool {
        // The second look rules out a read that met SQLite's own truncation halfway.
        self.log_handle.as_ref().is_some_and(|log| starts_blank(log) && starts_blank(log))
    }
}

/// The path of one of the database's other files, which lie beside the target of any link.
pub(crate) fn beside(database: &Path, suffix: &str) -> io::Result<PathBuf> {
    let mut path = database.canonicalize()?.into_os_string();
    path.push(suffix);
    Ok(path.into())
}

#[derive(Debug)]
struct Watched {
    path: PathBuf,
    /// Some of SQLite's file systems keep the index in memory, so there may be nothing to watch.
    identity: Option<(u64, u64)>,
}

/// What is at a path now, with its length.
enum Found {
    Same(u64),
    Another(u64),
    Nothing,
}

impl Watched {
    fn new(path: PathBuf) -> Self {
        Self { identity: path.metadata().ok().map(|file| identity(&file)), path }
    }

    fn find(&self) -> io::Result<Found> {
        let Some(known) = self.identity else { return Ok(Found::Same(0)) };
        match self.path.metadata() {
            Ok(file) if identity(&file) == known => Ok(Found::Same(file.len())),
            Ok(file) => Ok(Found::Another(file.len())),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Found::Nothing),
            Err(error) => Err(error),
        }
    }
}

/// No other file can get these numbers while SQLite has this one open.
#[cfg(unix)]
fn identity(file: &Metadata) -> (u64, u64) {
    use std::os::unix::fs::MetadataExt;
    (file.dev(), file.ino())
}

#[cfg(unix)]
fn starts_blank(file: &File) -> bool {
    use std::os::unix::fs::FileExt;
    let mut magic = [0; 4];
    file.read_exact_at(&mut magic, 0).is_ok() && magic == [0; 4]
}

/// Windows lets nobody delete or rename a file that SQLite has open.
#[cfg(not(unix))]
fn identity(_: &Metadata) -> (u64, u64) {
    (0, 0)
}

#[cfg(not(unix))]
fn starts_blank(_: &File) -> bool {
    false
}
