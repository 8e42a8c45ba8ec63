//! When to reload, and with which configuration.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use tokio::time::sleep;

use crate::config::{Addresses, Config, Input, Invalid};

/// A change must have stood for this long, so that a certificate and its key are taken together.
const POLL: Duration = Duration::from_secs(1);
/// A change whose reload has failed is tried again after this many polls, since the cause may have
/// been a passing one, and a certificate that is not renewed expires.
const POLLS_BEFORE_RETRY: u64 = 30;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Cause {
    Signal,
    FileChanged,
}

/// What starts a reload: SIGHUP, or a change to a file of secrets or certificates.
pub(crate) struct Reloads {
    input: Input,
    addresses: Addresses,
    #[cfg(unix)]
    hangups: tokio::signal::unix::Signal,
    files: Files,
}

impl Reloads {
    /// From this call on, SIGHUP does not end the process.
    pub(super) fn listen(input: Input, addresses: Addresses) -> std::io::Result<Self> {
        Ok(Self {
            input,
            addresses,
            #[cfg(unix)]
            hangups: tokio::signal::unix::signal(tokio::signal::unix::SignalKind::hangup())?,
            files: Files::default(),
        })
    }

    /// Reads the configuration, and watches its files from before they are read.
    pub(super) fn first(&mut self) -> Result<Config, Invalid> {
        let config = self.addresses.apply_to(self.input.load()?)?;
        self.files = Files::of(&config);
        Ok(config)
    }

    /// It is safe to drop.
    pub(super) async fn next(&mut self) -> Cause {
        #[cfg(unix)]
        let hangup = self.hangups.recv();
        #[cfg(not(unix))]
        let hangup = std::future::pending::<()>();
        tokio::select! {
            _ = hangup => Cause::Signal,
            () = self.files.changed() => Cause::FileChanged,
        }
    }

    /// The configuration file as it is now, but for what needs a restart. There is none if the running
    /// one stands: only a signal says that an edit of the file is finished, and a pipe or a variable
    /// cannot change.
    pub(super) fn edited(&self, cause: Cause, running: &Config) -> Result<Option<Config>, Invalid> {
        if cause == Cause::FileChanged || !running.is_from_a_file() {
            return Ok(None);
        }
        let (config, kept) = self.addresses.apply_to(self.input.load()?)?.fitted_to(running)?;
        for key in kept {
            tracing::warn!(
                "`{key}` has changed, which needs a restart; until then it stays as it was"
            );
        }
        Ok(Some(config))
    }

    pub(super) fn watch(&mut self, files: Files) {
        self.files = files;
    }
}

/// Files, and how they were when last read. Links are followed, since Kubernetes swaps one.
#[derive(Default)]
pub(super) struct Files {
    paths: Vec<PathBuf>,
    known: Vec<Option<Stamp>>,
    /// Whether a change was reported. A reload that succeeds replaces this whole value.
    is_owed: bool,
}

/// Where a file really lies, its length, and when it was written.
type Stamp = (PathBuf, u64, Option<SystemTime>);

impl Files {
    pub(super) fn of(config: &Config) -> Self {
        let paths = config.files();
        Self { known: stamps(&paths), paths, is_owed: false }
    }

    async fn changed(&mut self) {
        if self.paths.is_empty() {
            return std::future::pending().await;
        }
        let mut before = self.known.clone();
        for polls in 1_u64.. {
            sleep(POLL).await;
            let now = stamps(&self.paths);
            let is_due = now != self.known || (self.is_owed && polls >= POLLS_BEFORE_RETRY);
            if is_due && now == before {
                (self.known, self.is_owed) = (now, true);
                return;
            }
            before = now;
        }
    }
}

fn stamps(paths: &[PathBuf]) -> Vec<Option<Stamp>> {
    let stamp = |path: &PathBuf| {
        // Each write would change the time of a pipe, which has nothing more to give.
        let file = path.metadata().ok().filter(|file| file.is_file())?;
        Some((path.canonicalize().ok()?, file.len(), file.modified().ok()))
    };
    paths.iter().map(stamp).collect()
}
