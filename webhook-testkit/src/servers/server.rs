//! What all servers share: a folder, a port, and starting until ready.

use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::folder::Folder;
use super::port::Port;
use super::process::{Process, Stop, poll};

/// Makes the command for a folder and a port.
type MakeCommand = Box<dyn Fn(&Folder, u16) -> Command + Send + Sync>;

/// How to run one kind of server.
pub(super) struct Recipe {
    pub(super) command: MakeCommand,
    /// What it logs once it serves. Unlike an open port, that cannot come from another server.
    pub(super) ready: &'static str,
    pub(super) stop: Stop,
}

impl Recipe {
    /// The ready server, or `None` if its port was taken.
    fn launch(&self, folder: &Folder, port: u16) -> Option<Process> {
        let mut process = Process::spawn((self.command)(folder, port), folder, self.stop);
        let ready = poll(|| match process.exit_status() {
            Some(_) => Some(false),
            None => process.log().contains(self.ready).then_some(true),
        });
        let log = process.log();
        match ready {
            Some(true) => Some(process),
            Some(false)
                if log.contains("Address already in use") || log.contains("Address in use") =>
            {
                None
            }
            _ => panic!("the server in {} did not start:\n{log}", folder.path().display()),
        }
    }
}

pub(super) struct Server {
    // Dropped in this order: the folder waits for the process.
    process: Mutex<Option<Process>>,
    pub(super) folder: Folder,
    port: Port,
    recipe: Recipe,
}

impl Server {
    pub(super) fn start(folder: Folder, recipe: Recipe) -> Self {
        let attempt = |_| {
            let port = Port::reserve();
            Some((recipe.launch(&folder, port.number)?, port))
        };
        let (process, port) = (0..10).find_map(attempt).expect("ten ports in a row were taken");
        Self { process: Mutex::new(Some(process)), folder, port, recipe }
    }

    pub(super) fn port(&self) -> u16 {
        self.port.number
    }

    pub(super) fn stop(&self) {
        *self.process() = None;
    }

    pub(super) fn restart(&self) {
        let mut process = self.process();
        *process = None;
        let launched = poll(|| self.recipe.launch(&self.folder, self.port()));
        *process = Some(launched.expect("another program has taken the server's port"));
    }

    fn process(&self) -> MutexGuard<'_, Option<Process>> {
        self.process.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl std::fmt::Debug for Server {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "127.0.0.1:{} in {}", self.port(), self.folder.path().display())
    }
}
