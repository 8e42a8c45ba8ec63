use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::{Instant, sleep};

use crate::files::beside;
use crate::permissions::open_companion;

/// How often a lock that another process has is tried again.
pub(crate) const POLL_INTERVAL: Duration = Duration::from_millis(1);

/// After this long a process goes ahead without its turn, so a stopped one blocks nobody. One that
/// is running takes the write lock within a few polls of its coming free.
const PATIENCE: Duration = Duration::from_millis(25);
/// Having gone ahead, it does not wait again for this long, or every write would cost its patience.
const DISTRUST: Duration = Duration::from_millis(250);

/// Makes processes take turns at writing.
///
/// SQLite's write lock has no queue, so a busy process would take it again before another had
/// noticed it free. A process therefore holds this lock while it waits for that one, and the
/// present writer cannot start again until the waiter is in. Correctness never depends on it.
#[derive(Debug)]
pub(crate) struct Turnstile {
    file: File,
    gave_up_at: Mutex<Option<Instant>>,
}

/// The right to be the next writer.
pub(crate) struct Turn<'a>(&'a File);

impl Turnstile {
    /// The lock has a file of its own: closing a handle of the database would drop SQLite's locks.
    pub(crate) fn beside(database: &Path) -> io::Result<Self> {
        let file = open_companion(&beside(database, "-turn")?, database)?;
        Ok(Self { file, gave_up_at: Mutex::default() })
    }

    /// The file's length is a flag that all processes see, and that outlasts them.
    pub(crate) fn set_flag(&self, is_raised: bool) {
        // If this fails, only the other processes miss it.
        self.file.set_len(is_raised.into()).ok();
    }

    pub(crate) fn is_flagged(&self) -> bool {
        self.file.metadata().is_ok_and(|file| file.len() > 0)
    }

    pub(crate) async fn wait(&self) -> Option<Turn<'_>> {
        let (began, mut gave_up_at) = (Instant::now(), self.gave_up_at.lock().await);
        loop {
            match self.file.try_lock() {
                Ok(()) => {
                    *gave_up_at = None;
                    return Some(Turn(&self.file));
                }
                Err(_) if gave_up_at.is_some_and(|at| at.elapsed() < DISTRUST) => return None,
                Err(TryLockError::WouldBlock) if began.elapsed() < PATIENCE => {
                    sleep(POLL_INTERVAL).await;
                }
                Err(_) => {
                    *gave_up_at = Some(Instant::now());
                    return None;
                }
            }
        }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        // If this fails, the others lose patience and go ahead.
        self.0.unlock().ok();
    }
}
